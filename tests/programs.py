"""Runs a program to its end."""

import asyncio
import sys
from asyncio.subprocess import PIPE
from typing import NamedTuple


class Result(NamedTuple):
    code: int
    output: str
    errors: str


async def attempt(*command, stdin="", **options):
    process = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE, stderr=PIPE, **options)
    output, errors = await process.communicate(stdin.encode())
    return Result(process.returncode, output.decode(), errors.decode())


async def run(*command, **options):
    """Its output, if it succeeds."""
    result = await attempt(*command, **options)
    assert result.code == 0, result.errors or result.output
    return result.output


TRIMTAB = (sys.executable, "-m", "trimtab_cli")
