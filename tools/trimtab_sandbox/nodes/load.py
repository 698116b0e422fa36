"""The load that a Service's annotations ask for."""

import math
import random
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

from trimtab.api import duration, quantity
from trimtab.errors import InputError
from trimtab_workload.container import Software
from trimtab_workload.model import Load
from trimtab_workload.trace import Trace, read_trace

PREFIX = "sandbox.trimtab.io/"
_NOISE_SECONDS = 5  # how long one random deviation lasts

V = TypeVar("V")


@dataclass(frozen=True)
class LoadSpec:
    """Each field is the annotation of the same name, with hyphens."""

    requests_per_second: float = 0
    cpu_per_request: float = 0.02
    wait_per_request: float = 0
    noise: float = 0
    trace: Trace | None = None
    trace_speed: float = 1
    trace_scale: float = 1
    workers: float = math.inf
    startup_cpu: float = 0
    cpu_per_probe: float = 0.005
    idle_cpu: float = 0
    memory_usage: int = 0
    startup_memory: int = 0
    memory_leak: int = 0
    metrics_window: float = 5
    sidecar: str = "trimtab"

    def at(self, elapsed: float, seed: str) -> Load:
        """The Service's whole load. A trace repeats."""
        rate = self.requests_per_second
        if self.trace:
            rate = self.trace.at(elapsed * self.trace_speed % self.trace.duration) * self.trace_scale
        if self.noise:
            rate *= max(random.Random(f"{seed}/{elapsed // _NOISE_SECONDS}").gauss(1, self.noise), 0)
        return Load(rate, self.cpu_per_request, self.wait_per_request)

    def software(self) -> Software:
        return Software(
            startup_cpu=self.startup_cpu,
            cpu_per_probe=self.cpu_per_probe,
            idle_cpu=self.idle_cpu,
            workers=self.workers,
            memory=self.memory_usage,
            startup_memory=self.startup_memory,
            leak=self.memory_leak,
        )


def load_of(annotations: Mapping[str, str]) -> LoadSpec:
    """Raises InputError, which names the annotation."""
    values = {}
    for annotation, text in annotations.items():
        if (name := annotation.removeprefix(PREFIX)) == annotation:
            continue
        if name not in _PARSERS:
            raise InputError(annotation, "no such annotation", f"use one of {', '.join(_PARSERS)}")
        try:
            values[name.replace("-", "_")] = _PARSERS[name](text.strip())
        except (ValueError, OSError) as error:
            raise InputError(annotation, str(error)) from error
    return LoadSpec(**values)  # type: ignore[arg-type]


def _between(parse: Callable[[str], float], least: float, most: float) -> Callable[[str], float]:
    def parser(text: str) -> float:
        if not least <= (value := parse(text)) <= most:
            raise ValueError(f"{text} is not between {least:g} and {most:g}")
        return value

    return parser


def _number(text: str) -> float:
    return float(quantity.parse(text))


def _whole_number(text: str) -> int:
    if not text.isdecimal():
        raise ValueError(f"{text!r} is not a whole number")
    return int(text)


def _bytes(text: str) -> int:
    return math.ceil(_between(_number, 0, 2**50)(text))


def _sidecar(text: str) -> str:
    if text not in ("trimtab", "kosmos"):
        raise ValueError(f"{text!r} is neither trimtab nor kosmos")
    return text


@lru_cache(maxsize=16)
def _trace(path: Path, _modified: float) -> Trace:
    return read_trace(path)


_PARSERS: dict[str, Callable[[str], object]] = {
    "requests-per-second": _between(_number, 0, 1e9),
    "cpu-per-request": _between(duration.seconds, 1e-6, 3600),
    "wait-per-request": _between(duration.seconds, 0, 3600),
    "noise": _between(_number, 0, 1),
    "trace": lambda text: _trace(Path(text), Path(text).stat().st_mtime),
    "trace-speed": _between(_number, 1e-3, 1e7),
    "trace-scale": _between(_number, 0, 1e9),
    "workers": _between(_whole_number, 1, 1e6),
    "startup-cpu": _between(duration.seconds, 0, 3600),
    "cpu-per-probe": _between(duration.seconds, 0, 3600),
    "idle-cpu": _between(_number, 0, 1e3),
    "memory-usage": _bytes,
    "startup-memory": _bytes,
    "memory-leak": _bytes,
    "metrics-window": _between(duration.seconds, 0.25, 600),
    "sidecar": _sidecar,
}
