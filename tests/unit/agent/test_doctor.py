"""On which nodes the agent can run."""

import pytest

from trimtab.api.core import Node
from trimtab.api.meta import ObjectMeta
from trimtab_cli.doctor.agent import judge_nodes

PLAIN = Node(ObjectMeta("worker"))
FARGATE = Node(ObjectMeta("fargate-ip-10-0-0-1", labels={"eks.amazonaws.com/compute-type": "fargate"}))
WINDOWS = Node(ObjectMeta("win", labels={"kubernetes.io/os": "windows"}))
CLUSTERS = {
    "ordinary nodes": ([PLAIN], True, "every node"),
    "Autopilot": ([Node(ObjectMeta("gk3-shop-pool-1-0a1b"))], False, "Autopilot"),
    "only Fargate": ([FARGATE], False, "Fargate"),
    "a mixture": ([PLAIN, FARGATE, WINDOWS], True, "not on Fargate or Windows"),
}


@pytest.mark.parametrize(("nodes", "can_run", "words"), CLUSTERS.values(), ids=list(CLUSTERS))
def test_nodes(nodes, can_run, words):
    found = judge_nodes(nodes)
    assert (found.can_run, words in found.why) == (can_run, True)
