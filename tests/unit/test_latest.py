"""What we have written stays in sight, whichever of a reply and the cache's news comes first."""

import pytest

from tests.unit.game.servers import pod_of
from trimtab.api.kinds import POD
from trimtab.runtime.cache import Cache
from trimtab.runtime.latest import Latest

# Each event is who tells us (reply, cache, or the cache's gone or wipe), then the pod's UID and version.
CASES = {
    "a reply is ahead of the cache": ("cache a1, reply a3, cache a2", "a3"),
    "the cache is ahead of a reply": ("cache a3, reply a2", "a3"),
    "the cache goes back, after a restore": ("cache a7, cache a3, reply a4", "a4"),
    "the cache goes back from what we wrote": ("cache a6, reply a7, cache a7, cache a3", "a3"),
    "a late reply does not raise the dead": ("cache a1, gone, reply a2", None),
    "the old pod's end does not take the new one": ("cache a1, reply b5, cache a2, gone", "b5"),
    "what a wipe hid can be read again": ("cache a1, wipe, reply a2", "a2"),
    "what the cache lost for a moment comes back": ("cache a1, gone, cache a1, reply a2", "a2"),
}


@pytest.mark.parametrize(("events", "expected"), CASES.values(), ids=list(CASES))
def test_the_latest(events, expected):
    cache, latest, key = Cache([POD]), Latest(), pod_of().key
    latest.follow(cache, POD)
    for source, *what in map(str.split, events.split(",")):
        pod = pod_of(about={"uid": what[0][0], "resourceVersion": what[0][1]}) if what else None
        cache.caught_up = source != "wipe"
        latest.advance(pod) if source == "reply" else cache[POD].put(key, pod)
    found = latest.get(key)
    assert (found and found.metadata.uid + found.metadata.resource_version) == expected
