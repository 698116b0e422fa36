"""What the agent makes of a cgroup tree, on a virtual clock."""

import time
from datetime import UTC, datetime

import pytest
from structlog.testing import capture_logs

from tests.cgroup_trees import LAYOUTS, MIB, FakeTree
from trimtab.errors import InputError
from trimtab_agent.node import WatchedNode
from trimtab_agent.schedule import Schedule
from trimtab_agent.tree import find_containers, tree_at

NOW = datetime(2030, 1, 1, tzinfo=UTC)
WEB, OTHER = "a1" * 32, "b2" * 32
THROTTLED = {"cpu": 0.2, "periods": 10, "throttled": 5, "throttled_seconds": 0.3, "cpu_wait": 0.3}
STARVED = {"cpu": 0.2, "periods": 10, "throttled": 10, "throttled_seconds": 0.8, "cpu_wait": 0.8}


class Bench:
    def __init__(self, folder, version, has_pressure):
        self.tree, self.seconds = FakeTree(folder / "cgroup", version, has_pressure=has_pressure), 0
        self._stat, self._busy = folder / "stat", 0
        self.node = WatchedNode(tree_at(self.tree.root), folder)

    def watch(self, *ids):
        self.node.watch(dict.fromkeys(ids, ""))
        self.tick()

    def tick(self, busy=0.2, *, to_report=False):
        """Returns what is urgent."""
        self.seconds, self._busy = self.seconds + 1, self._busy + round(100 * busy)
        self._stat.write_text(f"cpu  {self._busy} 0 0 {100 * self.seconds - self._busy} 0 0 0 0 0 0\ncpu0 1\n")
        return {each.id: each.usage for each in self.node.read(NOW, to_report=to_report)}

    def report(self):
        self.tick(to_report=True)
        return {each.id: each for each in self.node.report(NOW)}


@pytest.fixture(params=[1, 2], ids=["v1", "v2"])
def make_bench(request, tmp_path, monkeypatch):
    def make(*, has_pressure=True):
        bench = Bench(tmp_path, request.param, has_pressure)
        for module in ("cgroups", "node"):
            clock = type("Clock", (), {"monotonic": staticmethod(lambda: bench.seconds)})
            monkeypatch.setattr(f"trimtab_agent.{module}.time", clock)
        return bench

    return make


@pytest.fixture
def bench(make_bench):
    return make_bench()


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=list(LAYOUTS))
def test_each_layout_gives_the_same_usage(bench, layout):
    _, container, subgroup = bench.tree.add(WEB, layout)
    container.set(quota=0.5, anon=100 * MIB, active=30 * MIB, inactive=20 * MIB)
    assert list(find_containers(tree_at(bench.tree.root))) == [WEB]
    bench.watch(WEB)
    container.add(cpu=0.1, periods=10, anon=40 * MIB)
    bench.tick()
    container.add(
        cpu=0.4, periods=10, throttled=2, throttled_seconds=0.1, cpu_wait=0.2, memory_wait=0.02, anon=-40 * MIB
    )
    usage = bench.report()[WEB].usage
    assert (usage.window, usage.cores, usage.peak_cores, usage.quota) == (2, 0.25, 0.4, 0.5)
    assert (usage.throttled, usage.throttled_time, usage.cpu_pressure, usage.node_busy) == (0.1, 0.05, 0.1, 0.2)
    assert (usage.memory, usage.memory_needed, usage.memory_pressure, usage.oom_kills) == (
        130 * MIB,
        140 * MIB,
        0.01,
        0,
    )
    if subgroup:
        subgroup.set(quota=0.2)
        subgroup.add(**STARVED)
        usage = bench.report()[WEB].usage
        assert (usage.quota, usage.throttled) == (0.2, 1)


def test_the_pods_quota_counts_for_the_container_that_runs_into_it(bench):
    pod, busy, _ = bench.tree.add(WEB)
    _, quiet, _ = bench.tree.add(sidecar := WEB[:8] + OTHER[8:])
    pod.set(quota=0.2)
    bench.watch(WEB, sidecar)
    pod.add(**STARVED)
    busy.add(cpu=0.195)
    quiet.add(cpu=0.005)
    assert {id_: (usage.quota, usage.throttled) for id_, usage in bench.tick().items()} == {WEB: (0.2, 1)}


def test_with_no_quota_nothing_is_said_of_throttling(bench):
    bench.tree.add(WEB)
    bench.watch(WEB)
    usage = bench.report()[WEB].usage
    assert (usage.quota, usage.throttled, usage.throttled_time) == (None, None, None)


SECONDS = {
    "throttling": (THROTTLED, True),
    "a little throttling": ({"cpu": 0.1, "periods": 10, "throttled": 2, "throttled_seconds": 0.05}, False),
    "one short wait of a quiet container": (
        {"cpu": 0.03, "periods": 2, "throttled": 1, "throttled_seconds": 0.01},
        False,
    ),
    "waiting behind neighbours": ({"cpu": 0.1, "periods": 10, "cpu_wait": 0.5}, True),
    "waiting for memory": ({"memory_wait": 0.1}, True),
    "memory near the limit": ({"anon": 45 * MIB}, True),
    "page cache up to the limit": ({"active": 30 * MIB, "inactive": 20 * MIB}, False),
    "an OOM kill": ({"oom_kills": 1}, True),
}


@pytest.mark.parametrize(("second", "is_urgent"), SECONDS.values(), ids=list(SECONDS))
def test_what_is_urgent(bench, second, is_urgent):
    _, container, _ = bench.tree.add(WEB)
    container.set(quota=0.2, memory_limit=100 * MIB)
    bench.watch(WEB)
    container.add(**second)
    assert bool(bench.tick()) == is_urgent


def test_need_that_pushes_the_cache_out_is_seen_while_usage_stands_still(bench):
    _, container, _ = bench.tree.add(WEB)
    container.set(memory_limit=100 * MIB, inactive=50 * MIB)
    bench.watch(WEB)
    container.add(anon=45 * MIB, inactive=-45 * MIB)
    assert bench.tick()[WEB].memory_needed == 95 * MIB


def test_a_stall_is_told_as_it_begins_worsens_and_outlasts_a_resize(bench):
    _, container, _ = bench.tree.add(WEB)
    container.set(quota=0.2)
    bench.watch(WEB)

    def told(*seconds):
        return [container.add(**second) or WEB in bench.tick() for second in seconds]

    assert told(THROTTLED, THROTTLED, STARVED, *[STARVED] * 9) == [True, False, True] + [False] * 9
    container.set(quota=0.4)
    assert told(STARVED, STARVED, STARVED) == [False, True, False]
    assert told({}, STARVED, *[{}] * 5, STARVED) == [False] * 7 + [True]


def test_with_no_pressure_files_a_surge_on_a_full_node_is_urgent_and_the_lack_is_named_once(make_bench):
    bench = make_bench(has_pressure=False)
    (_, web, _), (_, other, _) = bench.tree.add(WEB), bench.tree.add(OTHER)
    with capture_logs() as logs:
        bench.watch(WEB, OTHER)
    assert ["no pressure files" in line["event"] for line in logs] == [True]
    for cores, busy, urgent in ((0.1, 1, []), (0.1, 1, []), (0.3, 0.5, []), (0.4, 1, [WEB])):
        web.add(cpu=cores)
        other.add(cpu=0.5)
        assert list(bench.tick(busy)) == urgent
    usage = bench.report()[WEB].usage
    assert (usage.cores, usage.cpu_pressure, usage.memory_pressure) == (0.18, None, None)


FAULTS = {
    "it vanishes": (lambda group: group.remove(), "its cgroup has vanished"),
    "a counter restarts": (lambda group: group.set(cpu=0), "a counter of its cgroup has restarted"),
    "a counter leaps": (lambda group: group.set(cpu=1e9), "a counter of its cgroup has restarted"),
    "an empty file": (lambda group: group.file("memory.stat").write_text(""), "a file of its cgroup is malformed"),
    "a file cut short": (lambda group: group.file("cpu.stat").write_text("nr_periods"), "is malformed"),
    "a negative count": (lambda group: group.set(periods=-4), "is malformed"),
    "bytes": (lambda group: group.file("cpu.pressure").write_bytes(b"\xff" * 99_999), "is malformed"),
}


@pytest.mark.parametrize(("spoil", "words"), FAULTS.values(), ids=list(FAULTS))
def test_a_bad_cgroup_is_its_containers_fault_alone_and_is_named_once(bench, spoil, words):
    (_, bad, _), (_, good, _) = bench.tree.add(WEB), bench.tree.add(OTHER)
    bad.set(cpu=100)
    bench.watch(WEB, OTHER)
    spoil(bad)
    with capture_logs() as logs:
        reports = [good.add(cpu=0.3) or bench.report() for _ in range(8)]
    assert {(each[OTHER].usage.cores, each[OTHER].problem) for each in reports} == {(0.3, "")}
    assert reports[0][WEB].usage is None
    assert any(words in each[WEB].problem for each in reports)
    assert [(line["container"], words in line["cause"]) for line in logs] == [(WEB, True)]

    bad.set(cpu=5, periods=0)
    for _ in range(30):
        bench.report()
    bad.add(cpu=0.2)
    healed = bench.report()[WEB]
    assert (healed.usage.cores, healed.problem) == (0.2, "")


def test_a_container_that_ends_or_starts_in_the_usual_way_is_not_named(bench):
    _, old, _ = bench.tree.add(WEB)
    with capture_logs() as logs:
        bench.watch(WEB)
        old.remove()
        assert bench.report()[WEB].problem == ""
        bench.watch(OTHER)
        bench.tree.add(OTHER)
        bench.tick()
        assert bench.report()[OTHER].usage
    assert logs == []


def test_a_folder_that_is_no_cgroup_tree_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"--cgroup-root: .* is not a cgroup tree"):
        tree_at(tmp_path / "absent")


@pytest.mark.parametrize("period", [0.5, 1, 2.5, 5, 300])
def test_reads_are_at_most_a_second_apart_and_one_in_each_period_reports(period):
    schedule, last, reports = Schedule(period, due=0.3), time.mktime(NOW.timetuple()), []
    while len(reports) < 4:
        tick = schedule.next_tick(last - 0.001, last)  # a timer may fire early
        assert 0.2 < tick.at - last <= 1.5
        last = tick.at
        reports += [tick.at] * tick.reports
    assert [each % period for each in reports[1:]] == pytest.approx([0.3] * 3, abs=1e-3)
    assert reports[3] - reports[1] == pytest.approx(2 * period)


def test_a_report_is_made_up_for_after_a_pause_and_a_clock_that_is_set_back_stops_nothing():
    assert Schedule(5).next_tick(now=1006.2, last=1003) == (1007, True)
    assert Schedule(5).next_tick(now=501.2, last=1003) == (502, False)
