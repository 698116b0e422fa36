"""The examples in the docs are valid, and their links lead somewhere."""

import re
from pathlib import Path

import msgspec
import pytest
import yaml

from tests.builders import NOW
from tests.docs import example
from trimtab.api.sla import ServiceLevelAgreement
from trimtab.matching.sla_policy import policy_of
from trimtab.messages.nodescales import Binding
from trimtab.metrics.config import load_config
from trimtab.metrics.sidecar_format import SidecarReply

PAGES = [*Path().glob("*.md"), *Path("docs").glob("*.md")]


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.mark.parametrize("page", ["README.md", "docs/sla.md"])
def test_the_sla(page):
    sla = msgspec.convert(yaml.safe_load(example(page, "yaml")), ServiceLevelAgreement)
    assert policy_of(sla.spec, ["sidecar"], "sidecar").target == 0.2


def test_the_metrics_examples(tmp_path):
    (tmp_path / "metrics.yaml").write_text(example("docs/metrics.md", "yaml", 2))
    assert load_config(tmp_path / "metrics.yaml", None).source_names == ("sidecar", "customMetrics", "istio", "app")
    assert msgspec.json.decode(example("docs/metrics.md", "json"), type=SidecarReply).sample(NOW).window == 30


def test_every_binding_and_every_alert_is_explained():
    assert [binding for binding in Binding if f"`{binding}`" not in Path("docs/sla.md").read_text()] == []
    alerts = re.findall(r"alert: (\w+)", Path("deploy/chart/files/alerts.yaml").read_text())
    assert [alert for alert in alerts if f"## {alert}\n" not in Path("docs/paged.md").read_text()] == []
