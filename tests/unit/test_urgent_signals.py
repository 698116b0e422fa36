"""A stall's way through the recommender."""

from datetime import timedelta
from types import SimpleNamespace

import msgspec
import pytest

from tests.builders import NOW, container, member, pod
from trimtab.capacity.size_story import verdict_on
from trimtab.messages.narration import WANT
from trimtab.messages.samples import Usage
from trimtab.messages.signals import SIGNALS, NodeSignals, Signal
from trimtab.runtime import clock
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose
from trimtab_recommender.signals_cache import SignalsCache

STORIES = {
    "Throttled": (
        {"cores": 0.5, "throttled": 0.9, "throttled_time": 0.5, "cpu_pressure": 0.5},
        (300, 1000),
        "its limit throttles it, or lately did: 90% of its periods ran out of a quota of 500m; limit 1000m",
    ),
    "NodeBusy": (
        {"cores": 0.2, "throttled": 0, "throttled_time": 0, "cpu_pressure": 0.7},
        (600, 1000),
        "so it needs a higher request: with a request of 300m it waited 70% of the time",
    ),
}


@pytest.mark.parametrize("binding", STORIES)
def test_a_pod_with_no_sample_grows_and_the_journal_says_what_it_waited_for(binding):
    figures, cpu, story = STORIES[binding]
    web = pod("web", container(cpu=300, limit=500))
    usage = Usage(NOW, 1, **figures, peak_cores=0.5, quota=0.5, node_busy=1)
    (entry,), _ = propose([MeasuredPod(member(web), Rules(), None, usage)], {}, NOW, 5)
    assert (entry.binding, (entry.capped.cpu.request, entry.capped.cpu.limit)) == (binding, cpu)
    assert verdict_on(web, entry, WANT).summary.endswith(story)


@pytest.mark.parametrize(("is_decided", "window"), [(False, 1), (True, 5)])
def test_a_stall_stands_until_it_has_been_decided_on(is_decided, window):
    told, now = [], clock.now()
    cache = SignalsCache(5, told.append)

    def deliver(time, seconds, *, urgent):
        signal = Signal("uid", "api", "", usage=Usage(time, seconds, 0.5, peak_cores=0.5), urgent=urgent)
        payload = msgspec.json.encode(NodeSignals("one", time, (signal,), urgent))
        cache.accept(SimpleNamespace(subject=SIGNALS.name("one"), payload=payload, headers={}))

    deliver(now, 1, urgent=True)
    assert told == ["one"]
    cache.get("one").is_new = not is_decided
    deliver(now + timedelta(milliseconds=5), 5, urgent=False)
    assert cache.get("one").signals["uid", "api", ""].usage.window == window
