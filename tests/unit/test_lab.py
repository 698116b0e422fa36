"""The lab's arrivals, manifests and verdicts. Only `make lab` plays its scenes."""

from dataclasses import replace
from pathlib import Path

import msgspec
import pytest

from tests.e2e.traffic import Reply
from tests.lab import report
from tests.lab.record import PERIOD, MachineRecord, PodState, Record, Snapshot, Usage
from tests.lab.scenes import SCENES, Arm
from tests.lab.verdicts import Claim, judge, judge_machine
from tests.lab.workloads import Workload
from trimtab.api.sla import ServiceLevelAgreement

SCENE = {scene.name: scene for scene in SCENES}


def record(scene, arm=Arm.README, *, failures=(), restarts=0, requests=lambda at: [100], ready=lambda at: True, use=20):
    """`requests` gives the pods' CPU requests at a time."""
    times = range(0, int(SCENE[scene].seconds) + 1, PERIOD)
    pods = {at: tuple(PodState("pod", ready(at), request) for request in requests(at)) for at in times}
    return Record(
        SCENE[scene],
        arm,
        replies=[Reply(0, 0.01, True), *(Reply(at, 10, False) for at in failures)],
        snapshots=[Snapshot(at, pods[at], restarts) for at in times],
        usage={at: Usage(use, use) for at in times},
    )


def broken_claims(managed, **twin):
    verdicts = judge([record(managed.scene.name, Arm.TWIN, **twin), managed])
    return [verdict.claim for verdict in verdicts if not verdict.holds]


CRASH = {"failures": range(330, 360), "restarts": 1}

# The managed workload, how its twin fared, and the claims that fail.
CASES = {
    "an unharmed workload passes": (record("step"), {}, []),
    "one failed request is harm": (record("step", failures=[460]), {}, [Claim.NO_HARM]),
    "one restart is harm": (record("step", restarts=1), {}, [Claim.NO_HARM]),
    "a failure that the twin has too is none": (record("step", failures=[460]), {"failures": [460]}, []),
    "a crash may last one probe longer": (record("restart", failures=range(330, 380), restarts=1), CRASH, []),
    "but no more": (record("restart", failures=range(330, 381), restarts=1), CRASH, [Claim.NO_HARM]),
    "nor may it repeat": (record("restart", restarts=2), CRASH, [Claim.NO_HARM]),
    "a twin that crashes unprovoked excuses nothing": (record("step", **CRASH), CRASH, [Claim.NO_HARM]),
    "a second Redis is harm, however brief": (
        record("store", Arm.SUGGEST, requests=lambda at: [100, 100] if at == 200 else [100]),
        {},
        [Claim.NO_HARM],
    ),
    "a suggestion that failed is no pass": (replace(record("step", Arm.SUGGEST), problem="no"), {}, [Claim.NO_HARM]),
    "half of an oversized template is a saving": (record("store", requests=lambda at: [200]), {}, []),
    "more than half is none": (record("store", requests=lambda at: [201]), {}, [Claim.SAVES]),
    "a template under four times the use need not save": (record("store", requests=lambda at: [400]), {"use": 101}, []),
    "nor need a small one": (record("step", requests=lambda at: [200]), {}, []),
    "a minute's outage is a recovery": (record("idle", Arm.NET, failures=range(420, 481), restarts=1), {}, []),
    "a longer one is not": (record("idle", Arm.NET, failures=range(420, 482)), {}, [Claim.RECOVERS]),
    "nor one that comes again": (record("pool", Arm.NET, failures=[200, 300]), {}, [Claim.RECOVERS]),
    "nor one that outlasts the scene": (record("pool", Arm.NET, failures=range(400, 420)), {}, [Claim.RECOVERS]),
    "a pod can be down with no requests": (
        record("idle", Arm.NET, ready=lambda at: not 200 <= at <= 300),
        {},
        [Claim.RECOVERS],
    ),
    "twice the size after a silence is calm": (record("quiet", requests=lambda at: [200 if at > 380 else 100]), {}, []),
    "a spike is not, though the template was larger still": (
        record("quiet", requests=lambda at: [{0: 500, 380: 201}.get(at, 100)]),
        {},
        [Claim.STAYS_CALM],
    ),
}


@pytest.mark.parametrize(("managed", "twin", "broken"), CASES.values(), ids=list(CASES))
def test_verdicts(managed, twin, broken):
    assert broken_claims(managed, **twin) == broken


MACHINES = {
    "a short peak is fine": (MachineRecord([0.5] * 20 + [1.0] * 2, [0.001] * 100), False),
    "half a minute with no idle time is not": (MachineRecord([0.5] * 20 + [1.0] * 6, [0.001] * 100), True),
    "nor are late requests": (MachineRecord([0.5] * 20, [0.001] * 95 + [0.5] * 5), True),
}


@pytest.mark.parametrize(("machine", "too_busy"), MACHINES.values(), ids=list(MACHINES))
def test_a_busy_machine_is_named(machine, too_busy):
    assert ("TOO BUSY" in judge_machine(machine)) == too_busy


def test_arrivals_follow_the_phases_and_the_seed():
    quiet = SCENE["quiet"]
    times = [at for at, _ in quiet.schedule(1)]
    assert times == sorted(times)
    assert sum(at < 300 for at in times) == pytest.approx(15 * 300, rel=0.05)
    assert sum(300 <= at < 375 for at in times) == 0
    assert sum(at >= 375 for at in times) == pytest.approx(15 * (quiet.seconds - 375), rel=0.1)
    assert quiet.schedule(1) == quiet.schedule(1) != quiet.schedule(2)


@pytest.mark.parametrize("scene", SCENES, ids=list(SCENE))
def test_a_scene_is_documented_and_its_slas_select_their_own_arm(scene):
    assert f"| `{scene.name}` |" in Path("docs/lab.md").read_text()
    for workload in (Workload(scene, arm, 30080) for arm in set(scene.arms) - {Arm.TWIN, Arm.SUGGEST}):
        selector = msgspec.convert(workload.sla(), ServiceLevelAgreement).spec.service.selector
        assert selector.matches(workload.service()["metadata"]["labels"])
        assert not selector.matches(Workload(scene, Arm.TWIN, 30081).service()["metadata"]["labels"])


def test_the_report_shows_a_failure_and_when_it_came():
    records = [record("step", Arm.TWIN), record("step", failures=[461, 462])]
    verdicts = list(judge(records))
    assert report.summary(records, verdicts).splitlines()[-1].endswith("FAILS: no harm")
    assert "FAILS step-readme: 2 failed" in report.findings(verdicts)
    header, *rows = map(str.split, report.timeline(records[1], MachineRecord()).splitlines())
    assert [row[0] for row in rows if row[header.index("FAILED")] != "0"] == ["460"]
