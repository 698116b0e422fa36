"""Durations as Go and Kubernetes spell them (`1m30s`, `20ms`), plus days."""

import re

from trimtab.errors import InputError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1.0, "m": 60.0, "h": 3600.0, "d": 86400.0}
_PART = re.compile(r"(\d{1,15}(?:\.\d{0,15})?|\.\d{1,15})(ns|us|µs|ms|s|m|h|d)", re.ASCII)


def seconds(text: str) -> float:
    """Return the length of a duration, or raise ValueError."""
    if text == "0":
        return 0.0
    if not text or _PART.sub("", text):
        raise ValueError(f"{text[:60]!r} is not a duration such as 20ms, 30s or 1h30m")
    return sum(float(number) * _SECONDS[unit] for number, unit in _PART.findall(text))


def read_duration(place: str, text: str, least: str = "1s", most: str = "3650d") -> float:
    """Return the seconds that a flag or a field gives, or raise an InputError that names it."""
    try:
        length = seconds(text)
    except ValueError as error:
        raise InputError(place, str(error)) from error
    if not seconds(least) <= length <= seconds(most):
        raise InputError(place, f"{text[:60]} is not between {least} and {most}")
    return length


def spell(length: float) -> str:
    """A short form for people, to three significant digits."""
    if length >= 999.5:
        return f"{length:.0f}s"
    return f"{round(length * 1000, 3):.3g}ms" if length < 0.9995 else f"{length:.3g}s"
