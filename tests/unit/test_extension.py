"""The law and the source that CONTRIBUTING.md shows, each with its one line."""

import re
from datetime import UTC, datetime
from pathlib import Path

from tests.builders import NOW, member, pod, sla
from trimtab.capacity.elementwise import isnan, where
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics.config import MetricsConfig
from trimtab.metrics.source import SourceError
from trimtab.metrics.sources import SOURCES
from trimtab.sizing.laws import LAWS
from trimtab_recommender.caps import Rules
from trimtab_recommender.plan import MeasuredPod, propose


def shown(name):
    (code,) = re.findall(rf"```python\n(class {name}:.*?)```", Path("CONTRIBUTING.md").read_text(), re.DOTALL)
    names = {"where": where, "isnan": isnan, "Sample": Sample, "SourceError": SourceError}
    names |= {"datetime": datetime, "UTC": UTC}
    exec(code, names)
    return names[name]


def test_a_new_law(monkeypatch):
    monkeypatch.setitem(LAWS, "halfFull", shown("HalfFull")())
    managed = member(recommenderLogic="halfFull")
    (proposed,), _ = propose([MeasuredPod(managed, Rules(), Sample(NOW, 5, 0.05, 20), Usage(NOW, 5, 0.4))], {}, NOW, 5)
    assert proposed.desired == 800


async def test_a_new_source(monkeypatch):
    monkeypatch.setitem(SOURCES, "annotated", shown("AnnotatedSource"))
    config, spec = MetricsConfig(), sla(metric={"responseTime": 1, "source": "annotated"}).spec
    policy = policy_of(spec, config.source_names, config.default_source)
    annotated = pod(metadata={"annotations": {"trimtab.io/response-time": "0.25"}})
    assert (await SOURCES[policy.source](None).sample(annotated, policy.port)).response_time == 0.25
