"""Finds the files that a path stands for."""

from collections.abc import Iterator
from pathlib import Path

from trimtab.errors import InputError

DUMP_IS_PARTIAL = (
    "kubectl cluster-info dump has no budgets, volumes, quotas or StatefulSets, "
    "and without --all-namespaces it lacks most pods"
)
_SUFFIXES = (".yaml", ".yml", ".json")
_DUMPED_LOG, _DUMPED_LIST = "logs.txt", "replication-controllers"


def files_at(path: Path, remarks: list[str]) -> list[Path]:
    """A folder stands for the YAML and JSON files at any depth. What is passed over is told in `remarks`."""
    if not path.is_dir():
        return [path]
    found = list(_walk(path, set()))
    wanted = [each for each in found if each.suffix.lower() in _SUFFIXES]
    if not wanted:
        raise InputError(str(path), "the folder has no .yaml, .yml or .json file")
    if is_dump := any(each.stem == _DUMPED_LIST for each in wanted):
        remarks.append(f"{path}: {DUMP_IS_PARTIAL}")
    others = [each for each in found if each.suffix.lower() not in _SUFFIXES]
    if skipped := [each for each in others if not (is_dump and each.name == _DUMPED_LOG)]:
        more = f" (and {len(skipped) - 1} more like it)" if len(skipped) > 1 else ""
        remarks.append(f"{skipped[0]} is not read: it is hidden, or not named .yaml, .yml or .json{more}")
    return wanted


def _walk(folder: Path, seen: set[Path]) -> Iterator[Path]:
    """A hidden folder, such as .git, is not entered. Links are followed, each once."""
    seen.add(folder.resolve())
    try:
        entries = sorted(folder.iterdir())
    except OSError as error:
        raise InputError(str(folder), (error.strerror or str(error)).lower()) from error
    for entry in entries:
        if not entry.is_dir() or entry.name.startswith("."):
            yield entry
        elif entry.resolve() not in seen:
            yield from _walk(entry, seen)
