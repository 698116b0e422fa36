"""Pods with several managed containers, from the match to the report."""

import random
from datetime import timedelta

import msgspec
import pytest
from msgspec.structs import replace

from tests.builders import (
    MI,
    NOW,
    ailing,
    by_sla,
    container,
    entry,
    limit_range,
    node,
    pod,
    quota,
    scales,
    service,
    sidecar,
    sla,
)
from trimtab.api import size_requests
from trimtab.api.catalogue import WATCHED
from trimtab.api.kinds import POD, SERVICE, SLA
from trimtab.api.meta import find_condition
from trimtab.api.pause import Target
from trimtab.api.size import RESOURCES, Amount, Requirements, Size
from trimtab.api.sla import SlaStatus
from trimtab.capacity.accounting import footprint, free_room
from trimtab.capacity.size_story import verdict_on
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.messages.decisions import Decision, Reference
from trimtab.messages.narration import headline, lines_of, without_repeats
from trimtab.metrics.config import MetricsConfig
from trimtab.runtime.cache import Cache
from trimtab.runtime.tokens import Access
from trimtab_aggregator import report
from trimtab_aggregator.podscales import pod_scale_of
from trimtab_console.views.nodes import Holdings
from trimtab_console.views.overview import standings, totals_of
from trimtab_console.views.view import Window
from trimtab_contention.plan import grant
from trimtab_horizontal.agreement.reconciler import older_counter
from trimtab_recommender.caps import Rules
from trimtab_recommender.cohorts import Cohorts
from trimtab_recommender.plan import MeasuredPod, propose
from trimtab_resizer import restarts
from trimtab_resizer.plan import admissible, next_repair, next_resize


def pair(name="web", api=500, proxy=200, **more):
    return pod(name, container(cpu=api), container("proxy", proxy), **more)


def sla_for(name, age, of=None, **spec):
    """It is named after its container, unless that is given."""
    return sla(name, age=age, service={"container": of or name, "selector": {"matchLabels": {"app": "web"}}}, **spec)


def wish(of, name, wants, **fields):
    return entry(of, wants, name=name, sla=name, shares_pod=True, **fields)


def fill(cache, subject, *slas):
    for kind, item in ((POD, subject), (SERVICE, service()), *((SLA, each) for each in slas)):
        cache[kind].put(item.key, item)


def matching(subject, *slas):
    matcher = PodMatcher(cache := Cache(WATCHED), MetricsConfig(), lambda *_: None)
    fill(cache, subject, *slas)
    return matcher, cache


def managed(subject, *slas):
    matcher, _ = matching(subject, *slas)
    return matcher.managed(subject)


def proposed(subject, *slas):
    entries, _ = propose([MeasuredPod(each, Rules()) for each in managed(subject, *slas).values()], {}, NOW, 5)
    return {each.container: each for each in entries}


API, PROXY = sla_for("api", 2), sla_for("proxy", 1)
WINNERS = {
    "each has its own": ([API, PROXY], {"api": "api", "proxy": "proxy"}),
    "the oldest wins each": ([API, PROXY, sla_for("old", 9, "proxy")], {"api": "api", "proxy": "old"}),
    "an invalid one keeps only its own from others": (
        [API, PROXY, sla_for("bad", 9, "api", metric={})],
        {"proxy": "proxy"},
    ),
    "one for a container that is not there takes nothing": ([API, sla_for("typo", 9)], {"api": "api"}),
}


@pytest.mark.parametrize(("slas", "winners"), WINNERS.values(), ids=list(WINNERS))
def test_who_manages_each_container(slas, winners):
    assert {name: each.sla.key.name for name, each in managed(pair(), *slas).items()} == winners


def test_only_the_younger_says_that_the_label_is_not_its_own_and_neither_has_a_conflict():
    matcher, _ = matching(pair(), API, PROXY)
    older, younger = (
        report.status_of(each, matcher.policy(each), matcher.coverage(each), [], NOW) for each in (API, PROXY)
    )
    assert matcher.owner(service()) is API
    assert (older.cpu, younger.cpu) == ("500m", "200m")
    assert [each.type for each in younger.conditions if each not in older.conditions] == ["ServiceShared"]
    assert find_condition(younger.conditions, "ServiceShared").message.endswith("ServiceLevelAgreement api")


NAMES = {
    "the oldest has the documented name": ([API, PROXY], {"api": "pod-web", "proxy": "container-web.proxy"}),
    "even while it is invalid": ([sla_for("api", 2, metric={}), PROXY], {"proxy": "container-web.proxy"}),
    "alone": ([PROXY], {"proxy": "pod-web"}),
    "beside one that names no container of the pod": ([PROXY, sla_for("typo", 9)], {"proxy": "pod-web"}),
}


@pytest.mark.parametrize(("slas", "names"), NAMES.values(), ids=list(NAMES))
def test_pod_scale_names(slas, names):
    assert {name: pod_scale_of(each, None).key.name for name, each in managed(pair(), *slas).items()} == names


def test_pod_scale_names_stay_distinct_when_they_are_shortened():
    subject = pod("p" * 253, container(), container("proxy"), container("logs"))
    names = {pod_scale_of(each, None).key.name for each in managed(subject, API, PROXY, sla_for("logs", 0)).values()}
    assert [len(name) for name in names] == [253] * 3


COUNTERS = {
    "the oldest with bounds": ({"maxReplicas": 3}, {"maxReplicas": 9}, {"api": "", "proxy": "api"}, "api"),
    "the only one with bounds": ({}, {"maxReplicas": 9}, {"api": "proxy", "proxy": ""}, ""),
    "an invalid one keeps it": ({"maxReplicas": 3, "metric": {}}, {"maxReplicas": 9}, {"proxy": "api"}, "api"),
    "none has bounds": ({}, {}, {"api": "", "proxy": "api"}, ""),
}


@pytest.mark.parametrize(("older", "younger", "counted_by", "lost_to"), COUNTERS.values(), ids=list(COUNTERS))
def test_one_sla_sets_the_count(older, younger, counted_by, lost_to):
    slas = {each.key: each for each in (sla_for("api", 2, **older), sla_for("proxy", 1, **younger))}
    entries = proposed(pair(), *slas.values())
    assert {name: each.counted_by for name, each in entries.items()} == counted_by
    assert older_counter(slas[PROXY.key], [entries["proxy"]], slas.get) == lost_to


def test_a_pod_with_one_sla_says_nothing_of_sharing():
    assert not {"sharesPod", "countedBy"} & msgspec.to_builtins(proposed(pair(), API)["api"]).keys()


def test_each_container_has_its_own_cohort_and_all_prepare_for_a_scale_in():
    subject = pair(ready_since=NOW - timedelta(days=10_000))
    matcher, cache = matching(subject, sla_for("api", 2, maxReplicas=9, status=SlaStatus(staying_replicas=2)), PROXY)
    cohorts = Cohorts(cache, matcher, period=300)
    first, again = ([cohorts.of(each) for each in matcher.managed(subject).values()] for _ in range(2))
    assert [(each.millicores, each.staying) for each in first] == [(500, 2), (200, 2)]
    assert list(map(id, first)) == list(map(id, again))


def test_a_resize_is_only_its_own_containers():
    resizing = proposed(pair(api=900, in_force=500, resize="InProgress"), API, PROXY)
    assert [each.binding == "Resizing" for each in resizing.values()] == [True, False]
    infeasible = proposed(pair(api=9000, in_force=500, resize="Infeasible"), API, PROXY)
    assert [each.most for each in infeasible.values()] == [500, None]


def shares(subject, api, proxy, neighbour=None, cpu=2000):
    other = pod("zebra", container(cpu=100))
    entries = [wish(subject, "proxy", proxy), wish(subject, "api", api), entry(other, neighbour or 100)]
    return [each.granted.cpu.request for each in grant(scales(*entries), node(cpu), [subject, other], "fair").entries]


SETUP = (container("setup", 1500),)
SHARES = {
    "both fit": (shares(pair(), 900, 600), [900, 600, 100]),
    "they share what there is": (shares(pair(), 5000, 5000), [950, 950, 100]),
    "one gets what the other gives up": (shares(pair(api=1700), 400, 5000), [400, 1500, 100]),
    "the room under an init peak is given once": (shares(pair(init=SETUP), 1300, 1000, cpu=1600), [1300, 200, 100]),
    "and to the one that wants it": (shares(pair(init=SETUP), 500, 5000, cpu=1600), [500, 1000, 100]),
    "shrinking under the peak together frees nothing": (
        shares(pair(api=800, proxy=800, init=SETUP), 100, 100, neighbour=5000),
        [100, 100, 500],
    ),
    "a native sidecar adds to the peak that follows it": (
        shares(pod(init=(sidecar("proxy", 200), *SETUP)), 1000, 5000),
        [1000, 400, 100],
    ),
}


@pytest.mark.parametrize(("found", "expected"), SHARES.values(), ids=list(SHARES))
def test_shares(found, expected):
    assert found == expected


def test_free_memory_is_given_once():
    subject = pair()
    proposal = scales(wish(subject, "api", 500, memory=512 * MI), wish(subject, "proxy", 200, memory=512 * MI))
    granted = grant(proposal, node(2000, "768Mi"), [subject], "fair").entries
    assert [each.granted.memory.request for each in granted] == [512 * MI, 128 * MI]


def test_an_annotation_may_take_from_every_container_of_a_neighbour():
    override = {size_requests.OVERRIDE: size_requests.override({"api": Requirements({"cpu": 1}, {"cpu": 1})})}
    subject, asking = pair(api=900, proxy=900), pod("zebra", container(cpu=200), metadata={"annotations": override})
    proposal = scales(wish(subject, "api", 900, floor=500), wish(subject, "proxy", 900, floor=500))
    granted = grant(proposal, node(2000), [subject, asking], "fair")
    assert ([each.granted.cpu.request for each in granted.entries], granted.requests[0].refusal) == ([500, 500], "")


def random_pod(dice, name):
    def some(make, prefix, least):
        return [make(f"{prefix}{n}", dice.randint(5, 900)) for n in range(dice.randint(least, 3))]

    init = [
        *some(sidecar, "side", 0),
        *(container(f"init{n}", dice.randint(5, 3000)) for n in range(dice.randrange(3))),
    ]
    dice.shuffle(init)
    return pod(name, *some(container, "app", 1), init=init, spec={"priority": dice.randrange(2)})


def random_wishes(dice, subject):
    for each in subject.all_containers:
        if not each.name.startswith("init") and dice.random() < 0.8:
            wants, memory = dice.choice([dice.randint(5, 900), dice.randint(5, 6000)]), dice.randint(64, 512) * MI
            options = {"floor": dice.randint(5, 400), "held": dice.random() < 0.2, "preview": dice.random() < 0.1}
            yield wish(subject, each.name, wants, memory=memory, **options)


@pytest.mark.parametrize("policy", ["fair", "proportional", "priority"])
def test_grants_never_exceed_the_pool(policy):
    dice, contended = random.Random(policy), 0
    for _ in range(200):
        pods = [random_pod(dice, f"p{n}") for n in range(dice.randint(1, 4))]
        cpu, memory = (sum(footprint(each, resource) for each in pods) for resource in RESOURCES)
        host = node(cpu + dice.choice([0, dice.randrange(3000)]), memory + dice.randrange(512) * MI)
        wishes = [each for subject in pods for each in random_wishes(dice, subject)]
        granted = grant(scales(*wishes), host, pods, policy).entries
        assert sorted(each.id for each in granted) == sorted(each.id for each in wishes)
        assert grant(scales(*wishes[::-1]), host, pods[::-1], policy).entries == granted

        for resource, allocatable in free_room(host, []).items():
            taken = 0
            for subject in pods:
                live = (each for each in granted if each.key == subject.key and not each.preview)
                taken += footprint(subject, resource, {each.container: each.granted[resource].request for each in live})
            assert taken <= allocatable
        contended += any(each.shortfall for each in granted)
    assert contended > 100


def planned(subject, *wishes, cpu=2000, **options):
    """Each wish is a container, its millicores and its urgency."""
    entries = [wish(subject, name, wants, granted=True, urgency=urgency) for name, wants, urgency in wishes]
    return next_resize(entries, node(cpu), [subject], lambda _: False, **options)


def unseen(subject):
    return replace(subject, status=replace(subject.status, observed_generation=subject.metadata.generation - 1))


BOTH = ("api", 900, 5), ("proxy", 300, 0.5)
RESIZES = {
    "one at a time": (planned(pair(), *BOTH), ({"api": 900}, ("proxy",))),
    "the one that was passed over goes next": (
        planned(pair(), *BOTH, passed_over={"uid-web": ("proxy",)}),
        ({"proxy": 300}, ("api",)),
    ),
    "unless it does not fit": (
        planned(pair(), ("api", 900, 5), ("proxy", 1900, 9), passed_over={"uid-web": ("proxy",)}),
        ({"api": 900}, ()),
    ),
    "one makes room for the other": (
        planned(pair(), ("api", 600, 5), ("proxy", 100, 0), cpu=700),
        ({"proxy": 100}, ()),
    ),
    "not while the other's is in flight": (planned(pair(api=900, in_force=500, resize="InProgress"), *BOTH), None),
    "nor before the kubelet has seen it": (planned(unseen(pair(api=900, in_force=500)), *BOTH), None),
    "a refusal is taken back from its own container": (
        planned(pair(api=900, in_force=500, resize="Deferred"), *BOTH),
        ({"api": 500}, ()),
    ),
    "a pause on one SLA leaves the other": (
        planned(pair(), *BOTH, permitted=lambda resize: Target(SLA.name, "api") not in resize.parties),
        ({"proxy": 300}, ()),
    ),
}


@pytest.mark.parametrize(("resize", "expected"), RESIZES.values(), ids=list(RESIZES))
def test_next_resize(resize, expected):
    sizes = resize and {name: size.cpu.request for name, size in resize.sizes.items()}
    assert (resize and (sizes, resize.passes_over)) == expected


def test_containers_that_all_change_in_every_period_take_turns():
    subject, passed_over, order = pod("web", container(), container("proxy"), container("logs")), {}, []
    for _ in range(6):
        resize = planned(subject, ("api", 600, 9), ("proxy", 600, 2), ("logs", 600, 0), passed_over=passed_over)
        passed_over = {"uid-web": resize.passes_over}
        order.append((resize.part, resize.urgency))
    assert order == [("api", 9), ("proxy", 9), ("logs", 9)] * 2


def after_both(subject, api, proxy, ranges=(), used=None):
    """The CPU of each, once grants that were made for the same pod have been sent in turn."""
    for each in (wish(subject, "api", api, granted=True), wish(subject, "proxy", proxy, granted=True)):
        charged = sum(one.resources.size.cpu.request for one in subject.spec.containers)
        quotas = [] if used is None else [quota({"cpu": "2"}, {"cpu": f"{used + charged}m"})]
        sizes, objection = admissible(next_resize([each], node(9000), [subject], lambda _: False), ranges, quotas)
        subject = subject if objection else size_requests.with_sizes(subject, sizes)
    return [each.resources.size.cpu for each in subject.spec.containers]


BURSTABLE = pod("web", container(cpu=500, limit=600), container("proxy", 200, limit=300))
TOGETHER = {
    "the pod stays Burstable": (after_both(BURSTABLE, 800, 400), [Amount(800, 800), Amount(399, 400)]),
    "under a pod's maximum": (
        after_both(pair(), 1000, 700, [limit_range({"type": "Pod", "max": {"cpu": "1500m"}})]),
        [Amount(1000, 1000), Amount(500, 500)],
    ),
    "over a pod's minimum": (
        after_both(pair(), 300, 50, [limit_range({"type": "Pod", "min": {"cpu": "500m"}})]),
        [Amount(300, 300), Amount(200, 200)],
    ),
    "within a quota": (after_both(pair(), 1000, 700, used=600), [Amount(1000, 1000), Amount(400, 400)]),
}


@pytest.mark.parametrize(("found", "expected"), TOGETHER.values(), ids=list(TOGETHER))
def test_two_grants_that_are_each_admissible(found, expected):
    assert found == expected


def test_a_raise_is_repaired_whatever_the_other_container_was_given():
    larger = Size(Amount(500, 500), Amount(128 * MI, 128 * MI))
    raises = {("uid-web", name): restarts.raise_in(pair(api=100), name, larger, None) for name in ("proxy", "api")}
    repair = next_repair([ailing(pair(proxy=500), ended=NOW, running=False)], raises)
    assert {name: size.cpu.request for name, size in repair.sizes.items()} == {"api": 100}


def test_neither_story_hides_the_other():
    subject = pair()
    steps = [("proxy", 200, "want"), ("api", 900, "want"), ("api", 900, "resize")]
    verdicts = [verdict_on(subject, wish(subject, name, cpu), topic) for name, cpu, topic in steps]
    decisions = without_repeats(
        Decision(**msgspec.structs.asdict(each), time=NOW + timedelta(seconds=n), service="any", trace_id="one")
        for n, each in enumerate(verdicts)
    )
    assert [(line.decision.container, line.decision.topic) for line in lines_of(decisions)] == [
        ("api", "resize"),
        ("proxy", "want"),
    ]
    assert headline(Reference.to(POD, subject.key), decisions) == "api: wanted 900m. proxy: keeps 200m"


def test_the_console_counts_the_pod_once_and_shows_both_slas():
    subject = pair()
    entries = wish(subject, "api", 900, shortfall=100), wish(subject, "proxy", 400, shortfall=50, binding="NodeFull")
    holdings = Holdings(cache := Cache(WATCHED), lambda _: scales(*entries))
    fill(cache, subject, API, PROXY)
    totals = totals_of(standings(cache, by_sla(*entries)))
    assert (totals.pods, totals.cores) == (1, 0.7)
    (tenant,) = holdings.detail(node(2000), Access(), Window()).pods.items
    assert (tenant.slas, tenant.shortfall, tenant.binding) == (["api", "proxy"], 0.15, "NodeFull")
