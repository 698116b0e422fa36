import msgspec
import pytest

from tests.builders import container, sla
from trimtab.api.quantity import units
from trimtab.api.size import Amount, Requirements
from trimtab.api.sla import PodScale, SlaStatus
from trimtab.errors import InputError
from trimtab_cli.recommend.command import is_learning
from trimtab_cli.recommend.template_patch import patch_for


def scale(cpu):
    spec = dict.fromkeys(("namespace", "serviceLevelAgreement", "service", "pod"), "web") | {"container": "api"}
    return msgspec.convert({"metadata": {"name": "x"}, "spec": spec, "status": {"capped": {"cpu": cpu}}}, PodScale)


def cpu(request, limit=None):
    return {side: {"cpu": value} for side, value in (("requests", request), ("limits", limit)) if value}


RESOURCES = {
    "none": ({}, cpu("1500m")),
    "a Burstable limit never falls": (cpu("2", "2"), cpu("1500m", "2")),
    "only a limit": (cpu(None, 0.5), cpu("1500m", "1500m")),
    "a limit above it": (cpu("1", "2500m"), cpu("1500m", "2500m")),
    "a limit in its way": (cpu("500m", "750m"), cpu("1500m", "2250m")),
    "other resources": ({"limits": {"example.com/gpu": "1"}}, cpu("1500m") | {"limits": {"example.com/gpu": "1"}}),
}


@pytest.mark.parametrize(("before", "after"), RESOURCES.values(), ids=list(RESOURCES))
def test_a_fleets_template_gets_the_largest_size(before, after):
    containers = [{"name": "proxy"}, {"name": "api", "resources": before}]
    steps, _ = patch_for(
        {"spec": {"gameServerTemplate": {"spec": {"containers": containers}}}}, [scale("1"), scale("1500m")], {}
    )
    assert steps[1] == {"op": "add", "path": "/spec/gameServerTemplate/spec/containers/1/resources", "value": after}


STARTS = {
    "a small Guaranteed pod keeps what it starts with": (container(cpu=300), {}, "300m", "300m"),
    "a large one keeps a core": (container(cpu=2000), {}, "1", "1"),
    "or a quarter": (container(cpu=8000), {}, "2", "2"),
    "its owner may know better": (container(cpu=2000), {"warmUp": {"cpu": "600m"}}, "600m", "600m"),
    "but not under the floor": (container(cpu=300), {"warmUp": {"cpu": "10m"}}, "100m", "100m"),
    "a Burstable pod starts on its limit": (container(cpu=800, limit=2000), {}, "200m", "2000m"),
}


@pytest.mark.parametrize(("written", "spec", "cpu_request", "limit"), STARTS.values(), ids=list(STARTS))
def test_an_idle_pods_size_is_no_size_to_start_with(written, spec, cpu_request, limit):
    workload = {"spec": {"template": {"spec": {"containers": [written]}}}}
    steps, (note,) = patch_for(workload, [scale("6m")], {"web": sla(**spec)})
    size = msgspec.convert(steps[1]["value"], Requirements).size
    assert (size.cpu, "not the 6m" in note) == (Amount(units("cpu", cpu_request), units("cpu", limit)), True)


@pytest.mark.parametrize(("binding", "learning"), [("Learning", True), ("NoSamples", True), ("Target", False)])
def test_a_size_that_is_only_held_is_no_advice(binding, learning):
    assert is_learning(sla(status=SlaStatus(binding=binding))) == learning


def test_an_injected_container_is_not_patched():
    with pytest.raises(InputError, match="no container api"):
        patch_for({"spec": {"template": {"spec": {"containers": [{"name": "app"}]}}}}, [scale("1")], {})
