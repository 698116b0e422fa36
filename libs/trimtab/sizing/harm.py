"""What the safety net remembers."""

from typing import NamedTuple

from trimtab.api.size import Size
from trimtab.messages.nodescales import Symptom


class Shrink(NamedTuple):
    """The last decrease that we asked for and got."""

    at: float
    rate: float  # the requests a second that it was sized for
    use: float  # cores


class Incident(NamedTuple):
    symptom: Symptom
    at: float
    size: Size  # in force then
