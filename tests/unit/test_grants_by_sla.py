"""Grants, regrouped from nodes to SLAs."""

from datetime import timedelta

import msgspec

from tests.builders import NOW, container, entry, pod
from trimtab.api.meta import Key
from trimtab.bus.follower import Delivery
from trimtab.messages.nodescales import GRANTED, NodeScales
from trimtab.runtime import clock
from trimtab.runtime.grants_by_sla import GrantsBySla
from trimtab.runtime.node_scales_cache import NodeScalesCache

SHARED, ALONE = pod("shared", container(), container("proxy"), spec={"nodeName": "b"}), pod("alone")
API, PROXY, OTHER = entry(SHARED, 500), entry(SHARED, 500, name="proxy", sla="proxy"), entry(ALONE, 500)
WEB = Key("shop", "web")


def post(cache, node, *entries):
    payload = msgspec.json.encode(NodeScales(node, clock.now(), 5, entries))
    cache.accept(Delivery(subject=GRANTED.name(node), payload=payload, sequence=1, headers={}))


def test_it_follows_each_nodes_latest_message_until_that_is_void(monkeypatch):
    monkeypatch.setattr(clock, "now", lambda: NOW)
    cache = NodeScalesCache(GRANTED)
    post(cache, "b", API, PROXY)
    grants = GrantsBySla(cache)
    post(cache, "a", OTHER)
    assert grants.placed(WEB) == [("a", OTHER), ("b", API)]
    assert grants.entries(Key("shop", "proxy")) == [PROXY]
    assert cache.entries_of([SHARED]) == [API, PROXY]

    post(cache, "b", PROXY)
    assert grants.entries(WEB) == [OTHER]
    monkeypatch.setattr(clock, "now", lambda: NOW + timedelta(seconds=16))
    assert grants.entries(WEB) == []
