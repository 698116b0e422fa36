"""Times the whole `trimtab simulate` process, from its start to the last byte of its answer."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

from trimtab.api.manifest import to_yaml


class Run(NamedTuple):
    seconds: float
    peak_bytes: int
    pods: list[dict]

    @property
    def placed(self):
        return sum(pod["node"] is not None for pod in self.pods)


def save(objects, path):
    """As `kubectl get -o json` or `-o yaml` lays it out."""
    listing = {"apiVersion": "v1", "kind": "List", "items": objects}
    path.write_text(json.dumps(listing, indent=4) if path.suffix == ".json" else to_yaml([listing]))
    return path


def simulate(path):
    command = [Path(sys.executable).with_name("trimtab"), "simulate", path, "--output", "json"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        answer = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    seconds = time.perf_counter() - start
    if status:
        raise RuntimeError(f"trimtab simulate {path} failed")
    return Run(seconds, usage.ru_maxrss * 1024, json.loads(answer)["pods"])
