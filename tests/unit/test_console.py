"""The console's views and its history, from values."""

import pytest
from msgspec.structs import replace

from tests import builders as make
from trimtab.api.kinds import NODE, POD, SLA
from trimtab.errors import InputError
from trimtab.messages.samples import Sample, Usage
from trimtab.runtime.cache import Cache
from trimtab.runtime.tokens import Access, unlimited_token
from trimtab.text import near_names
from trimtab_console.history import Figures, History, thinned
from trimtab_console.role import ROLE
from trimtab_console.views.nodes import Holdings
from trimtab_console.views.overview import standings, totals_of
from trimtab_console.views.view import Window


def cache_of(**by_kind):
    cache = Cache(ROLE.caches)
    for kind in (SLA, POD):
        for item in by_kind.get(kind.plural, ()):
            cache[kind].put(item.key, item)
    return cache


def sampled(name, seconds, rate=10, **fields):
    sample = Sample(make.NOW, 5, seconds, rate)
    return make.entry(make.pod(name), 500, **{"sample": sample, "urgency": seconds / 0.2, **fields})


STANDINGS = {
    "on target": ([sampled("a", 0.1)], True, 0.1),
    "weighted by requests": ([sampled("a", 0.1, 90), sampled("b", 0.6, 10)], True, 0.15),
    "too slow": ([sampled("a", 0.3)], False, 0.3),
    "requests that hang": ([sampled("a", 0.1, urgency=3)], False, 0.1),
    "idle": ([sampled("a", 0, 0)], True, None),
    "no sample": ([make.entry(make.pod(), 500)], None, None),
    "no pod": ([], None, None),
}


@pytest.mark.parametrize(("entries", "met", "observed"), STANDINGS.values(), ids=list(STANDINGS))
def test_an_sla_against_its_target(entries, met, observed):
    (found,) = standings(cache_of(servicelevelagreements=[make.sla()]), make.by_sla(*entries))
    assert (found.met, found.observed) == (met, pytest.approx(observed))


def test_a_utilisation_and_a_target_that_is_no_quantity():
    slas = make.sla(metric={"cpuUtilization": 50}), make.sla("wrong", metric={"responseTime": "soon"})
    busy = make.entry(make.pod(), 500, usage=Usage(make.NOW, 5, 0.4), urgency=1.6)
    found = standings(cache_of(servicelevelagreements=slas), make.by_sla(busy))
    assert [(each.met, each.target, each.observed) for each in found] == [(False, 0.5, 0.8), (None, None, None)]


def test_savings_count_only_pods_whose_template_is_known():
    entries = sampled("a", 0.1, template=2000), sampled("b", 0.1), replace(sampled("c", 0.9), sla="zebra")
    found = standings(cache_of(servicelevelagreements=[make.sla(), make.sla("zebra")]), make.by_sla(*entries))
    totals = totals_of(found)
    assert [each.name for each in found] == ["zebra", "web"]
    assert (totals.missing, totals.cores, totals.template_cores) == (1, 1.5, 3)


def test_a_node_follows_its_pods_through_a_resize_an_end_and_a_wipe():
    cache, node = cache_of(), make.node(4000)
    holdings = Holdings(cache, lambda _: None)
    cache[NODE].put(node.key, node)

    def held_after(pod):
        cache[POD].put(pod.key, pod)
        return holdings.summary(Access(), Window()).held

    larger = make.pod("a", make.container(cpu=1500))
    steps = make.pod("a"), make.pod("b"), larger, make.pod("b", phase="Succeeded")
    assert list(map(held_after, steps)) == [0.5, 1, 2, 1.5]
    cache[POD].clear()
    assert holdings.summary(Access(), Window()).held == 0


def test_a_window_filters_by_every_word_and_ends_at_the_last_page():
    names = [f"web-{index}" for index in range(120)]
    assert Window("WEB 11", 1).on(names, str).total == 11
    last = Window("", 9).on(names, str)
    assert (last.number, last.pages, last.items) == (3, 3, names[100:])


def test_history_is_bounded_has_gaps_and_forgets_what_is_gone():
    history = History(most_samples=8)
    for second in range(10):
        history.record(second, {"a": Figures(cores=None if second == 8 else second), "b": Figures(cores=1)})
    assert history.points("a", "cores", since=0) == [(6, 6), (7, 7), (9, 9)]
    assert history.points("a", "cores", since=7) == [(7, 7), (9, 9)]
    history.record(10, {"a": Figures()})
    assert history.points("b", "cores", since=0) == []


def test_thinning_keeps_a_spike():
    points = [(second, 9 if second == 13 else 1) for second in range(30)]
    assert thinned(points, 10) == [(9, 1), (13, 9), (29, 1)]


def test_a_near_name_is_found_among_thousands():
    assert near_names("chekcout", ["checkout", *(f"web-{index}" for index in range(5000))]) == ["checkout"]


def test_a_client_takes_the_first_token_without_a_limit(tmp_path):
    (path := tmp_path / "tokens").write_text("#people\nlimited shop\n\nwhole\nanother\n")
    assert unlimited_token(path) == "whole"
    path.write_text("limited shop\n")
    with pytest.raises(InputError, match="no token that is not limited"):
        unlimited_token(path)
