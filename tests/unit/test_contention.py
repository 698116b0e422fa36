import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from tests.builders import MI, container, entry, node, pod, scales, sidecar
from trimtab.api.size import Amount, Size
from trimtab.capacity.accounting import footprint
from trimtab_contention.plan import grant


def sized(name, cpu, **state):
    return pod(name, container(cpu=cpu), **state)


def granted(entries, pods, cpu, policy="proportional"):
    return [each.granted.cpu.request for each in grant(scales(*entries), node(cpu), pods, policy).entries]


def test_the_pool_is_what_the_scheduler_would_find():
    tracked = [pod(name, container(), container("proxy", 250)) for name in "ab"]
    pods = [*tracked, sized("other", 500), sized("job", 1000, phase="Succeeded")]
    result = grant(scales(*(entry(each, 4000) for each in tracked)), node(3800), pods, "proportional")
    assert (result.pool.cpu, [each.granted.cpu.request for each in result.entries]) == (2800, [1400, 1400])


def test_a_negative_pool_grants_no_growth_and_is_reported():
    managed = sized("a", 50)
    result = grant(
        scales(entry(managed, 90, floor=80)), node(100), [managed, sized("x", 75), sized("y", 75)], "proportional"
    )
    assert (result.pool.cpu, result.entries[0].granted.cpu.request) == (0, 50)
    assert result.pool.problem == "its other pods request 50m more CPU than it has"


def test_a_minimum_that_cannot_be_met_costs_the_neighbours_nothing():
    pods = [sized("good", 2000), sized("mistyped", 500)]
    result = grant(
        scales(entry(pods[0], 2200), entry(pods[1], 100_000, floor=100_000)), node(4000), pods, "proportional"
    )
    assert [(each.granted.cpu.request, each.binding) for each in result.entries] == [
        (2200, "Target"),
        (500, "NodeFull"),
    ]
    assert result.pool.problem == "its pods' minimums add up to 100005m of CPU, and it has 4000m for them"


@pytest.mark.parametrize(("asked", "cpu"), [(4000, 1000), (3500, 1000), (2800, 1200)])
def test_another_pods_deferred_resize_blocks_growth_and_takes_nothing(asked, cpu):
    pods = [sized("managed", 1000), sized("other", asked, in_force=500, resize="Deferred")]
    assert granted([entry(pods[0], 1500)], pods, 4000) == [cpu]


def test_asks_for_no_more_than_the_pool_and_shows_the_shortfall():
    (result,) = grant(scales(entry(pod(), 3000)), node(2000), [pod()], "proportional").entries
    assert (result.granted.cpu, result.shortfall, result.binding) == (Amount(2000, 2000), 1000, "NodeFull")


def test_ties_go_by_name_whatever_the_order():
    pods = [sized(name, 100) for name in "cab"]
    assert granted([entry(each, 1000) for each in pods], pods, 2000) == [667, 667, 666]


def test_by_priority():
    pods = [sized("a", 500), sized("b", 500, spec={"priority": 1000})]
    assert granted([entry(each, 1800, floor=100) for each in pods], pods, 2000, "priority") == [200, 1800]


def test_a_pod_without_samples_is_not_squeezed():
    pods = [sized("a", 1000), sized("b", 500)]
    assert granted([entry(pods[0], 1000, held=True), entry(pods[1], 9000)], pods, 2000) == [1000, 1000]


def test_an_entry_for_another_size_is_dropped_and_its_pod_counted_as_it_is():
    pods = [sized("a", 1500), sized("b", 100)]
    assert granted([entry(sized("a", 500), 100), entry(pods[1], 2000)], pods, 2000) == [500]


def test_a_preview_takes_nothing_from_live_pods():
    pods = [sized("a", 500), sized("b", 500)]
    assert granted([entry(pods[0], 1500), entry(pods[1], 1500, preview=True)], pods, 2000) == [1500, 1000]


def test_shares_that_barely_move_are_left_alone():
    pods = [sized("a", 1000), sized("b", 1000)]
    assert granted([entry(pods[0], 3000), entry(pods[1], 3100)], pods, 2000) == [1000, 1000]


def test_shrinking_under_an_init_peak_frees_nothing():
    pods = [sized("a", 900, init=(container("setup", 800),)), sized("b", 500)]
    assert granted([entry(pods[0], 100), entry(pods[1], 5000)], pods, 2000) == [100, 1200]


@pytest.mark.parametrize(("allocatable", "memory"), [("1Gi", 512 * MI), ("600Mi", 128 * MI)])
def test_memory_grows_only_into_free_room_and_is_never_taken(allocatable, memory):
    pods = [sized("a", 100), sized("b", 100)]
    proposal = scales(entry(pods[0], 100, memory=512 * MI), entry(pods[1], 100))
    result = grant(proposal, node(2000, allocatable), pods, "proportional")
    assert [each.granted.memory.request for each in result.entries] == [memory, 128 * MI]


def test_a_squeezed_burstable_pod_keeps_its_ratio():
    burstable = pod("a", container(cpu=500, limit=1000))
    wish = replace(
        entry(burstable, 0, limit_ratio=2), capped=Size(Amount(3000, 6000), burstable.applied_size("api").memory)
    )
    assert grant(scales(wish), node(2000), [burstable], "proportional").entries[0].granted.cpu == Amount(2000, 4000)


@given(
    st.lists(
        st.tuples(st.integers(5, 800), st.integers(5, 9000), st.integers(0, 800), st.booleans()), min_size=1, max_size=4
    ),
    st.sampled_from(["fair", "proportional", "priority"]),
)
def test_a_node_is_never_overfilled(drawn, policy):
    pods = [
        sized(f"p{n}", now, init=(sidecar("proxy", 50), container("setup", peak or 1)))
        for n, (now, _, peak, _) in enumerate(drawn)
    ]
    entries = [entry(each, wants, held=held) for each, (_, wants, _, held) in zip(pods, drawn, strict=True)]
    grants = granted(entries, pods, 4000, policy)
    assert sum(footprint(each, "cpu", {"api": cpu}) for each, cpu in zip(pods, grants, strict=True)) <= 4000
    assert granted(entries[::-1], pods[::-1], 4000, policy) == grants
