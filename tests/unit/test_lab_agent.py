"""The judge of the lab's scenes for the node agent."""

import math

import pytest

from tests.builders import member
from tests.e2e.traffic import Reply
from tests.lab.agent.quotas import Quota
from tests.lab.agent.scenes import SECONDS, scenes
from tests.lab.agent.verdicts import judge, reactions
from tests.lab.record import PERIOD, PodState, Record, Snapshot
from tests.lab.scenes import Arm
from tests.lab.workloads import Workload

_, SURGE, DJANGO = SCENES = scenes(SECONDS)
STEPS = [phase.until for phase in SURGE.phases[:-1:2]]


def quotas(delay):
    return [Quota(0, 200), *(each for at in STEPS for each in (Quota(at + delay, 400), Quota(at + 50, 200)))]


def failures(*, request=300, late=0, delay=2, conditions="TargetMet:OnTarget"):
    records = [Record(scene, arm) for scene in SCENES for arm in scene.arms]
    for record in records:
        slow = 0 if record.arm is Arm.TWIN else late
        record.replies = [Reply(at, 0.3 if at < slow else 0.02, True) for at in range(100)]
        pods = (PodState("pod", True, request),)
        record.snapshots = [Snapshot(at, pods, conditions=conditions) for at in range(0, SECONDS, PERIOD)]
    verdicts = judge({record.name: record for record in records}, quotas(delay))
    return [verdict.evidence.partition(":")[0] for verdict in verdicts if not verdict.holds]


CASES = {
    "all is within bounds": ({"late": 2}, []),
    "it holds too much": ({"request": 361}, ["wave"]),
    "it is late too often": ({"late": 6}, ["wave", "django"]),
    "the quota comes late": ({"delay": 3.1}, ["surge"]),
    "there are no samples": ({"conditions": "?TargetMet:NoSamples"}, ["django"]),
}


@pytest.mark.parametrize(("run", "failed"), CASES.values(), ids=list(CASES))
def test_judge(run, failed):
    assert failures(**run) == failed


def test_a_shrink_or_a_raise_after_the_step_is_no_reaction():
    assert reactions(SURGE, quotas(2)) == pytest.approx([2] * 7)
    assert reactions(SURGE, [Quota(0, 600), Quota(STEPS[0] + 1, 200), Quota(STEPS[0] + 20, 400)])[0] == math.inf


def test_the_sla_for_django_is_valid():
    policy = member(**Workload(DJANGO, Arm.SCRAPE, 30080).sla()["spec"]).policy
    assert (policy.source, policy.percentile) == ("scrape", 95)
