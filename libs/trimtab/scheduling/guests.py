"""Users' plugins: finding them, and checking what they return so that a mistake is named and never scheduled by."""

import runpy
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from trimtab.errors import InputError
from trimtab.scheduling.inventory import Ints
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import MAX_SCORE, Plugin, Rejection
from trimtab.scheduling.shape import Shape

ENTRY_POINTS = "trimtab.scheduling.plugins"


def plugins_in(path: Path) -> list[type[Plugin]]:
    """Run a Python file, and return the plugins that it defines."""
    with _blaming(str(path)):
        values = runpy.run_path(str(path), run_name=path.stem).values()
    classes = [each for each in values if isinstance(each, type) and each.__module__ == path.stem]
    if plugins := [each for each in classes if issubclass(each, Plugin)]:
        return plugins
    raise InputError(str(path), "it defines no plugin", "derive a class from trimtab.scheduling.Plugin")


def installed_plugin(name: str) -> type[Plugin] | None:
    from importlib.metadata import entry_points

    for entry in entry_points(group=ENTRY_POINTS, name=name):
        with _blaming(f"plugin {name}"):
            if not issubclass(plugin := entry.load(), Plugin):
                raise TypeError(f"{entry.value} is not a Plugin")
            return plugin  # type: ignore[no-any-return]
    return None


class Guest(Plugin):
    """Stands in front of a user's plugin."""

    _plugin: Plugin

    @classmethod
    def of(cls, name: str, plugin: type[Plugin], args: Any) -> "Guest":
        base = _Normalizing if plugin.has("normalize") else Guest
        guest: Guest = type(name, (base,), {"reach": plugin.reach, "every_reason": plugin.every_reason})(args)
        with _blaming(f"plugin {name}"):
            guest._plugin = plugin(args)
        return guest

    def filter(self, pod: Shape, nodes: Nodes) -> list[Rejection] | None:
        with _blaming(f"plugin {self.name}: filter"):
            if (rejections := self._plugin.filter(pod, nodes)) is None:
                return None
            return [each._replace(nodes=_cells(each.nodes, len(nodes), "b", "booleans")) for each in rejections]

    def score(self, pod: Shape, nodes: Nodes) -> Ints | None:
        with _blaming(f"plugin {self.name}: score"):
            if (scores := self._plugin.score(pod, nodes)) is None:
                return None
            checked = _integers(scores, len(nodes))
            return checked if self.has("normalize") else _in_range(checked)


class _Normalizing(Guest):
    def normalize(self, scores: Ints) -> Ints:
        with _blaming(f"plugin {self.name}: normalize"):
            return _in_range(_integers(self._plugin.normalize(scores), len(scores)))


def _cells(values: object, count: int, kinds: str, wanted: str) -> Any:
    array = np.asarray(values)
    if array.dtype.kind not in kinds or array.shape not in ((), (count,)):
        raise ValueError(f"it must give {wanted}, one for each of {count} nodes, not {array.size} of {array.dtype}")
    return np.broadcast_to(array, count).copy()


def _integers(values: object, count: int) -> Ints:
    return np.asarray(_cells(values, count, "biu", "integers"), np.int64)


def _in_range(scores: Ints) -> Ints:
    if len(outside := scores[(scores < 0) | (scores > MAX_SCORE)]):
        raise ValueError(f"{outside[0]} is not a score from 0 to {MAX_SCORE}")
    return scores


@contextmanager
def _blaming(place: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        theirs = [each for each in frames if "<frozen" not in each.filename and not _is_library(each.filename)]
        where = f" ({theirs[0].filename}, line {theirs[0].lineno})" if theirs else ""
        raise InputError(place, f"{type(error).__name__}: {error}{where}") from error


def _is_library(filename: str) -> bool:
    return Path(filename).parent in (Path(__file__).parent, Path(traceback.__file__).parent)
