"""Every subject, call and stream, for those who create or document them."""

from typing import Any

from trimtab.messages import allocation, questions
from trimtab.messages.agents import ASSIGNMENTS, READINGS
from trimtab.messages.decisions import DECISIONS, MENTIONS
from trimtab.messages.leases import LEASES
from trimtab.messages.nodescales import GRANTED, PROPOSED
from trimtab.messages.notices import NOTICES
from trimtab.messages.reconcile import RECONCILE, SYNCED
from trimtab.messages.refusals import REFUSALS
from trimtab.messages.rollups import ROLLUPS
from trimtab.messages.signals import SIGNALS
from trimtab.messages.subject import Subject

SUBJECTS: tuple[Subject[Any], ...] = (
    SIGNALS,
    PROPOSED,
    GRANTED,
    REFUSALS,
    ROLLUPS,
    *RECONCILE.values(),
    SYNCED,
    LEASES,
    NOTICES,
    *allocation.SUBJECTS,
    ASSIGNMENTS,  # its stream and the journal come last, since NATS sets room aside for them
    READINGS,
    DECISIONS,
    MENTIONS,
)
CALLS = (*questions.CALLS, *allocation.CALLS)
STREAMS = tuple(dict.fromkeys(subject.stream for subject in SUBJECTS))
