"""`explain` and `top` tell of what is so now."""

from datetime import timedelta

import pytest

from tests.builders import NOW, by_sla, entry, pod, sla
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import POD, SLA
from trimtab.messages.decisions import Decision, Reference
from trimtab.messages.narration import COUNT, SCALE, WANT
from trimtab.runtime.cache import Cache
from trimtab.runtime.present import headline_among
from trimtab_console.views.overview import KINDS, standings

WEB, AGREEMENT, SCALER = (Reference(kind, "shop", "web") for kind in ("Deployment", SLA.name, IHPA.name))
HOUR = timedelta(hours=1)


def decided(about, topic, summary, *related):
    return Decision(about, topic, "Target", summary, related=related, time=NOW, service="test", trace_id=summary)


STORY = [
    decided(WEB, SCALE, "scaled from 4 to 2", SCALER),
    decided(SCALER, COUNT, "wanted 2 replicas", WEB),
    decided(Reference(POD.name, "shop", "web-0"), WANT, "wanted 300m", AGREEMENT, WEB),
]
HEADLINES = {
    "all stand": ({SCALER: NOW - HOUR, AGREEMENT: NOW}, "wanted 300m; wanted 2 replicas"),
    "the IHPA is deleted": ({SCALER: None}, "wanted 300m"),
    "another has its name": ({SCALER: NOW + HOUR}, "wanted 300m"),
    "the SLA is deleted": ({AGREEMENT: None}, "wanted 2 replicas"),
    "both are": (
        {SCALER: None, AGREEMENT: None},
        "nothing is decided about it now; what last decided has been deleted",
    ),
    "the object itself is": ({WEB: None}, "it has been deleted. Before that: wanted 300m; wanted 2 replicas"),
}


@pytest.mark.parametrize(("births", "expected"), HEADLINES.values(), ids=list(HEADLINES))
def test_a_deleted_objects_decision_is_not_the_present_reason(births, expected):
    assert headline_among(WEB, STORY, births) == expected


def test_a_pod_that_is_down_is_no_saving():
    pods, cache = [pod("serving"), pod("down", ready_since=None)], Cache(KINDS)
    cache[SLA].put(sla().key, sla())
    for each in pods:
        cache[POD].put(each.key, each)
    granted = by_sla(*(entry(each, 500, template=2000) for each in pods))

    (found,) = standings(cache, granted)
    assert found.template_cores - found.cores == 1.5
