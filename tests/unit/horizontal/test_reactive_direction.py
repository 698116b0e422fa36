"""A metric over its target never lowers the count, and one under its target never raises it."""

import random

import msgspec
import pytest
from msgspec.structs import replace

from tests.unit.horizontal.objects import WEB, at, pod, workload
from tests.unit.horizontal.specs import external, of_service, per_pod, reactive, resource
from trimtab.api.horizontal.fields import Static
from trimtab.api.horizontal.portrait import HorizontalPortrait, PortraitData, PortraitStatus
from trimtab.metrics.queries import Reading
from trimtab_horizontal.autoscaler.providers import Dynamic
from trimtab_horizontal.autoscaler.takeover import rebased
from trimtab_horizontal.portrait.reactive import Reactive
from trimtab_horizontal.targets import MetricError

# Each is on target at 0.5 a pod, or at 0.5 in all for a `value`.
METRICS = {
    "utilisation": resource(averageUtilization=50),
    "a resource's average": resource(averageValue="500m"),
    "by pod": per_pod("load", averageValue="500m"),
    "an object's value": of_service("load", value="500m"),
    "an external value": external("load", value="500m"),
    "an external average": external("load", averageValue="500m"),
}
PODS = ({}, {}, {}, {"ready": False}, {"phase": "Pending"}, {"phase": "Succeeded"}, {"phase": "Failed"})


class Scene:
    """In place of a meter."""

    def __init__(self):
        self.workloads, self.workload, self.readings = self, None, []

    async def read(self, *arguments):
        return self.workload if len(arguments) == 2 else self.readings


def portrait_of(metric, **settings):
    spec = reactive(metric, **settings) | {"scaleTargetRef": WEB}
    return msgspec.convert({"metadata": {"name": "web"}, "spec": spec}, HorizontalPortrait)


def readings_at(ratio, metric, pods, replicas, now, dice):
    if metric["type"] in ("Resource", "Pods"):
        return [Reading(0.5 * ratio, now, each.key.name, window=30) for each in pods if dice.random() < 0.8]
    is_average = "averageValue" in metric[metric["type"].lower()]["target"]
    return [Reading(0.5 * ratio * (min(len(pods), replicas) if is_average else 1), now)]


@pytest.mark.parametrize("metric", METRICS.values(), ids=list(METRICS))
async def test_whatever_the_pods_and_whatever_came_before(metric):
    dice, scene, moves = random.Random(1), Scene(), set()
    for _ in range(40):
        portrait = portrait_of(metric, scaleDownStabilization=dice.choice(["0s", "1m"]), syncPeriod="15s")
        stored = PortraitData("Static", static=Static(dice.randint(1, 40)))
        portrait = replace(portrait, status=PortraitStatus(portrait_data=stored))
        generator = Reactive(portrait, meter=scene)
        for now in map(at, range(0, 150, 15)):
            replicas, ratio = dice.randint(1, 12), dice.choice([0.05, 0.5, 0.85, 0.97, 1.03, 1.2, 2, 9])
            pods = [pod(str(number), **dice.choice(PODS)) for number in range(dice.randint(1, 15))]
            scene.workload = workload(pods, replicas)
            scene.readings = readings_at(ratio, metric, pods, replicas, now, dice)
            try:
                count = (await generator.run(portrait, now)).data.static.replicas
            except MetricError:
                continue
            assert count >= replicas if ratio > 1 else count <= replicas
            moves.add((count > replicas) - (count < replicas))
    assert moves == {-1, 0, 1}


async def test_from_zero_it_asks_for_a_pod_to_measure_and_then_waits_before_it_falls():
    portrait, scene = portrait_of(METRICS["by pod"], scaleDownStabilization="1m"), Scene()
    generator, scene.workload = Reactive(portrait, meter=scene), workload([])
    assert (await generator.run(portrait, at(0))).data.static.replicas == 1
    scene.workload, scene.readings = (
        workload([pod(name) for name in "abcd"]),
        [Reading(0, at(1), name) for name in "abcd"],
    )
    assert (await generator.run(portrait, at(1))).data.static.replicas == 4


REBASED = {
    "a rise that others have outdone": (6, 4, 10, 10),
    "a rise that is still to be made": (12, 4, 10, 12),
    "a fall that others have outdone": (8, 10, 3, 3),
    "a fall that is still to be made": (2, 10, 3, 2),
    "no change": (10, 10, 3, 3),
}


@pytest.mark.parametrize(("asked", "measured_at", "online", "replicas"), REBASED.values(), ids=list(REBASED))
def test_a_value_from_another_count_keeps_only_its_direction(asked, measured_at, online, replicas):
    portrait = Dynamic(PortraitData("Static", static=Static(asked)), measured_at=measured_at)
    assert rebased(portrait, online).data.static.replicas == replicas
