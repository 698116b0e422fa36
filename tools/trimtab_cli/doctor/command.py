"""Runs the checks and prints what they found."""

import shlex
import sys
from typing import Annotated

from cyclopts import Parameter
from rich.text import Text

from trimtab.kube.client import ApiError, Kube
from trimtab.kube.settings import KubeSettings
from trimtab.metrics.config import load_config
from trimtab_cli.context import KubeFlags
from trimtab_cli.doctor.checks import CHECKS, Finding, Target
from trimtab_cli.output import Output, print_json, stdout, table

_STYLES = {"pass": "green", "warn": "yellow", "fail": "bold red"}


async def doctor(
    *,
    cluster: KubeFlags = KubeSettings(),
    namespace: Annotated[str, Parameter(name=["--namespace", "-n"])] = "trimtab",
    prometheus_url: str | None = None,
    output: Output = "table",
) -> None:
    """Check a cluster, and print the install command that suits it. It changes nothing, and exits with 1 on a failure.

    Args:
        namespace: Where trimtab would be installed.
        prometheus_url: A Prometheus to look for CPU usage in.
    """
    load_config(None, prometheus_url)
    findings = {}
    async with Kube(cluster, "trimtab") as kube:
        for check in CHECKS:
            try:
                findings[check.__name__] = await check(Target(kube, namespace, prometheus_url))
            except ApiError as error:
                findings[check.__name__] = Finding("fail", f"it cannot be checked: {error}")
    ready = all(finding.result != "fail" for finding in findings.values())
    install = _install_command(cluster, namespace, prometheus_url, with_agent=findings["agent"].result == "pass")
    if output == "json":
        checks = [{"name": name, **each._asdict()} for name, each in findings.items()]
        print_json({"ready": ready, "checks": checks, "install": install})
    else:
        rows: list[list[str | Text]] = [
            [name, Text(result, _STYLES[result]), text] for name, (result, text) in findings.items()
        ]
        stdout.print(table(["CHECK", "RESULT", ""], rows))
        if ready:
            stdout.print("\nTo install, with the REPOSITORY and the TAG of your image:")
            stdout.print(Text(install), soft_wrap=True)
    if not ready:
        sys.exit(1)


def _install_command(cluster: KubeSettings, namespace: str, prometheus_url: str | None, *, with_agent: bool) -> str:
    words = ["helm", "install", "trimtab", "deploy/chart", "--namespace", namespace, "--create-namespace", "--wait"]
    if cluster.kubeconfig:
        words += ["--kubeconfig", str(cluster.kubeconfig)]
    if cluster.context:
        words += ["--kube-context", cluster.context]
    if with_agent:
        words += ["--set", "agent.enabled=true"]
    if prometheus_url:
        words += ["--set-literal", f"recommender.prometheusUrl={prometheus_url}"]
    return f'{shlex.join(words)} --set image.repository="$REPOSITORY" --set-string image.tag="$TAG"'
