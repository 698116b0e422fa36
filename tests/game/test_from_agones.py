"""`trimtab suggest` reads a Fleet from a cluster, and the API server takes the set that it prints."""

import json
from pathlib import Path

import yaml

from tests.commands import attempt_trimtab, run_trimtab
from trimtab.api.game.kinds import WHOLE_SET
from trimtab.kube.client import ignoring
from trimtab_cli.suggest.agones.resources import FLEET, FLEET_AUTOSCALER


def definition(kind):
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{kind.plural}.{kind.group}"},
        "spec": {
            "group": kind.group,
            "scope": "Namespaced",
            "names": {"kind": kind.name, "plural": kind.plural},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


async def test_a_fleet_in_the_cluster(arena):
    command = "suggest", "fleet/arena", "-n", arena.name, "--kubeconfig", arena.sandbox.describe().kubeconfig
    absent = await attempt_trimtab(*command)
    assert (absent.code, "there is no Fleet arena" in absent.errors) == (2, True)

    await arena.apply(definition(FLEET), definition(FLEET_AUTOSCALER))
    originals = yaml.safe_load_all(Path("examples/game/agones.yaml").read_text())
    for kind, original in zip((FLEET, FLEET_AUTOSCALER), originals, strict=True):
        await arena.until(lambda kind=kind: served(arena, kind))
        await arena.kube.request("POST", kind.path(arena.name), original)
    printed = json.loads(await run_trimtab(*command, "--output", "json"))["gameServerSet"]
    strictly = {"dryRun": "All", "fieldValidation": "Strict"}
    stored = json.loads(await arena.kube.request("POST", WHOLE_SET.path(arena.name), printed, query=strictly))
    assert stored["spec"]["autoscaling"]["schedules"][0]["maxReplicas"] == 125


async def served(arena, kind):
    with ignoring(404):
        return await arena.kube.request("GET", kind.path(arena.name))
