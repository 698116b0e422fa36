import pytest

from tests.builders import sla
from trimtab.api.size import UNBOUNDED
from trimtab.errors import InputError
from trimtab.matching.sla_policy import policy_of, unsupported_fields
from trimtab.sizing.policy import Bounds


def policy(**spec):
    return policy_of(sla(**spec).spec, ["sidecar", "customMetrics"], "sidecar")


def expression(**requirement):
    return {"service": {"container": "api", "selector": {"matchExpressions": [{"key": "app", **requirement}]}}}


INVALID = {
    "no target": ({"metric": {}}, "spec.metric.responseTime: it is missing"),
    "zero target": ({"metric": {"responseTime": 0}}, "spec.metric.responseTime: 0 is not between"),
    "negative target": ({"metric": {"responseTime": "-1"}}, "spec.metric.responseTime: -1 is not between"),
    "a duration": (
        {"metric": {"responseTime": "200ms"}},
        "'200ms' is not a quantity; write the target in seconds, such as 200m",
    ),
    "min above max": (
        {"minResources": {"cpu": 2}, "maxResources": {"cpu": "1500m"}},
        "spec.minResources.cpu: 2 is above",
    ),
    "negative bound": ({"minResources": {"memory": "-1"}}, "spec.minResources.memory: -1 is negative"),
    "zero maximum": ({"maxResources": {"cpu": 0}}, "spec.maxResources.cpu: 0 is less than"),
    "absurd": ({"defaultResources": {"cpu": "1Ei"}}, "spec.defaultResources.cpu: 1Ei is more than"),
    "not a quantity": ({"maxResources": {"memory": "1GB"}}, "spec.maxResources.memory: '1GB' is not a quantity"),
    "millibytes": ({"maxResources": {"memory": "256m"}}, "256m is in thousandths of a byte; write 256Mi"),
    "replicas": ({"minReplicas": 5, "maxReplicas": 2}, "spec.minReplicas: 5 is above"),
    "source": ({"metric": {"responseTime": 1, "source": "istio"}}, "spec.metric.source: 'istio' is not a source"),
    "port": ({"metric": {"responseTime": 1, "port": 0}}, "spec.metric.port: 0"),
    "container": ({"service": {"container": "", "selector": {}}}, "spec.service.container"),
    "operator": (expression(operator="Is"), "spec.service.selector.matchExpressions[0].operator: 'Is'"),
    "values": (expression(operator="In"), "matchExpressions[0].values: In needs a value"),
}


@pytest.mark.parametrize(("spec", "message"), INVALID.values(), ids=list(INVALID))
def test_invalid(spec, message):
    with pytest.raises(InputError) as caught:
        policy(**spec)
    assert message in str(caught.value)


def test_accepts_what_kosmos_samples_contain():
    assert policy(metric={"responseTime": 10}).target == 10
    assert policy().cpu == Bounds(0, 0, UNBOUNDED)
    assert policy(defaultResources={"cpu": "250m"}, minResources={"cpu": "1000m"}).cpu == Bounds(250, 1000, UNBOUNDED)


def test_an_absent_key_is_unbounded():
    assert policy(maxResources={"cpu": 1}).memory.most == UNBOUNDED


@pytest.mark.parametrize(
    ("name", "law"), [("", "queueModel"), ("adaptiveGainControl", "adaptiveGainControl"), ("pid", "queueModel")]
)
def test_logic(name, law):
    assert policy(recommenderLogic=name).law == law


def test_fields_that_are_not_honoured_are_named():
    spec = {"survive": "Zone", "recommenderLogic": "pid", "maxResources": {"nvidia.com/gpu": 1}}
    named = [text.split(":")[0] for text in unsupported_fields(sla(**spec).spec, policy(**spec))]
    assert named == ["spec.survive", "spec.recommenderLogic", "spec.maxResources.nvidia.com/gpu"]
