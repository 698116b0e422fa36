import asyncio
from datetime import timedelta

import msgspec
import numpy as np
import pytest
import yaml
from msgspec.structs import replace

from tests.builders import NOW, entry, pod
from tests.docs import example
from trimtab.api.horizontal.autoscaler import Provider
from trimtab.api.pod import ContainerState, Terminated
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.samples import Sample
from trimtab.metrics.queries import Members, ResourceQuery
from trimtab.metrics.ranges import Range
from trimtab.metrics.source import SourceError
from trimtab_horizontal.agreement.outlook_source import OutlookSource
from trimtab_horizontal.agreement.supply import health_of, survey


def surveyed(*fields, cost=0):
    pods = [pod(f"p{number}") for number in range(len(fields))]
    usual = {"room": 4000, "reserve": 100, "demand": None}
    entries = {
        each.metadata.uid: entry(each, own.pop("wants", 500), **usual | own)
        for each, own in zip(pods, fields, strict=True)
    }
    return survey(pods, entries, len(pods), lambda each: each.key.name, cost, NOW)


def serving(rate, demand=None, **fields):
    return {"sample": Sample(NOW, 5, 0.05, rate), "demand": demand, **fields}


def test_each_pod_speaks_for_the_whole():
    supply, cost = surveyed(serving(50, 1900), serving(50, 2100))
    assert (supply.demand, supply.room, supply.settled, supply.domains, cost) == (2, 4, True, (1, 1), 0.02)


def test_connections_that_stay_with_the_old_pods_are_no_new_demand():
    supply, _ = surveyed(serving(100, 8000), serving(0), serving(0), serving(0), cost=0.02)
    assert (supply.demand, supply.settled) == (pytest.approx(2.2), False)


def test_a_pod_without_a_sample_is_taken_to_have_the_traffic_of_the_others():
    traffic = surveyed(serving(50, 1000, urgency=0.4), serving(30, 1000), {}).supply.traffic
    assert (traffic.throughput, traffic.response_time, traffic.urgency) == (120, 0.05, 0.4)


def test_only_a_pod_that_stays_can_be_hurt():
    def killed(each):
        ended = ContainerState(terminated=Terminated(137, finished_at=NOW))
        statuses = (replace(each.status.container_statuses[0], last_state=ended),)
        return replace(each, status=replace(each.status, container_statuses=statuses))

    leaving = killed(pod(ready_since=None, metadata={"deletionTimestamp": NOW}))
    assert health_of([pod(), pod(ready_since=None), leaving]) == (0, -np.inf)
    assert health_of([killed(pod()), killed(pod(ready_since=None))]) == (1, NOW.timestamp())


def test_no_demand_is_no_survey():
    assert surveyed(serving(0)) is None


@pytest.mark.parametrize(
    ("binding", "exhausted"), [("MaxResources", True), ("NodeFull", True), ("Quota", False), ("NotCPUBound", False)]
)
def test_what_more_replicas_would_relieve(binding, exhausted):
    assert surveyed(serving(50, 1000, urgency=3, wants=5000, binding=binding)).supply.exhausted is exhausted


class Past:
    """Stands for a metrics reader, with or without a Prometheus."""

    def __init__(self, values):
        self.values = values

    async def history(self, _query, _start, end, step, total):
        if self.values is None:
            raise SourceError("no Prometheus")
        return [Range({}, end - step * np.arange(len(self.values))[::-1], np.array(self.values, float))]


@pytest.mark.parametrize(
    ("past", "surge"), [([1] * 50 + [21] + [1] * 50, 20), (None, 4)], ids=["from Prometheus", "from memory"]
)
async def test_foresight_remembers_a_surge(past, surge):
    foresight = OutlookSource(Past(past))
    for minute, demand in enumerate([1, 1, 1, 5, 1, 1]):
        outlook = foresight.look(
            demand, 60, ResourceQuery("shop", Members(("web",)), "cpu"), NOW + timedelta(minutes=minute)
        )
        await asyncio.wait([foresight._fitting])
    assert outlook.surge == pytest.approx(surge, rel=0.05)


def test_the_documented_examples():
    sla = msgspec.convert(yaml.safe_load(example("docs/count.md", "yaml")), ServiceLevelAgreement)
    assert (policy_of(sla.spec, ["sidecar"], "sidecar").counted, sla.spec.replica_bounds) == (True, (1, 30))
    assert (
        msgspec.convert(yaml.safe_load(example("docs/count.md", "yaml", 1)), Provider).dynamic.portrait_type
        == "Agreement"
    )
