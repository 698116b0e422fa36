"""Runs child processes, starts them again when they die, and leaves none behind."""

import asyncio
import ctypes
import random
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_RESTART_SECONDS = 1
_GRACE_SECONDS = 4
_PR_SET_PDEATHSIG = 1
_libc = ctypes.CDLL(None)

Command = Sequence[str | Path]


def free_port() -> int:
    """A loopback port below the range that outgoing connections draw from, so that it stays free across a restart.

    The UDP port of the same number is held until we exit, so that no process is given it again before it is in use.
    """
    while True:
        port = random.randrange(20000, 32000)
        with suppress(OSError), socket.socket() as probe, socket.socket(type=socket.SOCK_DGRAM) as claim:
            claim.bind(("127.0.0.1", port))
            probe.bind(("127.0.0.1", port))
            claim.detach()
            return port


def _die_with_parent() -> None:
    if sys.platform == "linux":
        _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Supervisor:
    def __init__(self, logs: Path, on_change: Callable[[], None] = lambda: None) -> None:
        logs.mkdir(parents=True, exist_ok=True)
        self.logs, self._on_change = logs, on_change
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.pids: dict[str, int] = {}
        self.deaths: dict[str, int] = {}

    def start(self, name: str, command: Command, env: Mapping[str, str] | None = None) -> None:
        self._tasks[name] = asyncio.create_task(self._keep_running(name, command, env))

    async def stop(self, *names: str) -> None:
        tasks = [self._tasks.pop(name) for name in names if name in self._tasks]
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)

    async def stop_all(self) -> None:
        await self.stop(*self._tasks)

    def log_of(self, name: str) -> Path:
        return self.logs / f"{name}.log"

    async def _keep_running(self, name: str, command: Command, env: Mapping[str, str] | None) -> None:
        while True:
            with self.log_of(name).open("ab", buffering=0) as log:
                try:
                    # A session of its own keeps the terminal's Ctrl-C from it, so that we choose the order.
                    process = await asyncio.create_subprocess_exec(
                        *command,
                        env=env,
                        stdin=asyncio.subprocess.DEVNULL,
                        stdout=log,
                        stderr=log,
                        start_new_session=True,
                        preexec_fn=_die_with_parent,
                    )
                except OSError as error:
                    log.write(f"{error}\n".encode())
                else:
                    await self._accompany(name, process)
            self.deaths[name] = self.deaths.get(name, 0) + 1
            await asyncio.sleep(_RESTART_SECONDS)

    async def _accompany(self, name: str, process: asyncio.subprocess.Process) -> None:
        try:
            self.pids[name] = process.pid
            self._on_change()
            await process.wait()
        finally:
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.terminate()
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_GRACE_SECONDS):
                            await process.wait()
                    process.kill()
                await process.wait()
            del self.pids[name]
            self._on_change()
