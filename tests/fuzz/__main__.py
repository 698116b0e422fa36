"""Fuzzes each parser for a bounded time, guided by coverage. A failing input is left in build/fuzz."""

import subprocess
import sys
from pathlib import Path

import atheris
import cyclopts

with atheris.instrument_imports(
    include=[
        "trimtab",
        "trimtab_gameserver",
        "trimtab_horizontal",
        "trimtab_proxy",
        "trimtab_simulator",
        "trimtab_workload",
    ]
):
    from tests.fuzz.targets import TARGETS


def fuzz(*names: str, seconds: int = 20, seed: int = 1) -> None:
    """Fuzz the named parsers, or all."""
    if len(names) == 1:
        _run(names[0], seconds, seed)
    # libFuzzer ends its process, so each parser has its own.
    command = [sys.executable, "-m", "tests.fuzz", f"--seconds={seconds}", f"--seed={seed}"]
    if failed := [name for name in names or TARGETS if subprocess.run([*command, name], check=False).returncode]:
        sys.exit(f"failed: {', '.join(failed)}")


def _run(name: str, seconds: int, seed: int) -> None:
    corpus = Path("build/fuzz", name)
    corpus.mkdir(parents=True, exist_ok=True)
    for number, content in enumerate(TARGETS[name].seeds):
        (corpus / f"seed-{number}").write_bytes(content)
    print(f"Fuzzing {name}", flush=True)
    limits = [f"-max_total_time={seconds}", "-timeout=20", "-max_len=4096", f"-seed={seed}", "-verbosity=0"]
    atheris.Setup(
        [name, str(corpus), f"-artifact_prefix={corpus}-", "-print_final_stats=1", *limits], TARGETS[name].check
    )
    atheris.Fuzz()


cyclopts.run(fuzz)
