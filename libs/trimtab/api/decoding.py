"""Decodes JSON into types, with errors that name the field as a manifest spells it."""

import re
from typing import Any, TypeVar

import msgspec
from msgspec import Raw

from trimtab.errors import InputError

T = TypeVar("T")


def fraction(text: str) -> int | str:
    """A fraction stays text, because `cpu: 0.1` is a quantity and must not pass through a float. 3.0 is whole."""
    whole = re.fullmatch(r"(-?[0-9]{1,19})\.0+", text)
    return int(whole[1]) if whole else text


_LOOSE = msgspec.json.Decoder(float_hook=fraction)


class within:  # noqa: N801 - it reads like contextlib.suppress
    """Put the file, object or field that holds it in front of an InputError's place."""

    def __init__(self, place: str, separator: str = ": ") -> None:
        self._place, self._separator = place, separator

    def __enter__(self) -> None:
        return None

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> None:
        if isinstance(error, InputError):
            place = self._separator.join(filter(None, (self._place, error.place)))
            raise InputError(place, error.cause, error.remedy) from error


def decode(raw: Raw | bytes, type_: type[T]) -> T:
    try:
        return msgspec.json.decode(raw, type=type_)
    except msgspec.ValidationError:
        return convert(loosely(raw), type_)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError("", f"not valid JSON: {str(error).removeprefix('JSON is malformed: ')}") from error
    except RecursionError:
        raise InputError("", "it is nested too deeply") from None


def loosely(raw: Raw | bytes) -> Any:
    """Plain values, without the fields that are null: to Kubernetes those are absent."""
    try:
        return without_nulls(_LOOSE.decode(raw))
    except RecursionError:
        raise InputError("", "it is nested too deeply") from None
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError("", str(error)) from error


def convert(value: object, type_: type[T], root: str = "") -> T:
    try:
        return msgspec.convert(value, type_)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at ")  # msgspec has the path only in its message
        place = root + path.partition("`$")[2].removesuffix("`")
        if isinstance(inner := error.__cause__, InputError):
            raise InputError(f"{place}.{inner.place}".lstrip("."), inner.cause, inner.remedy) from error
        raise InputError(place.lstrip("."), cause[0].lower() + cause[1:200]) from error


def without_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: without_nulls(each) for key, each in value.items() if each is not None}
    return [without_nulls(each) for each in value] if isinstance(value, list) else value
