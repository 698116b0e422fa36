"""Whatever the audit log shows that trimtab did, and whatever it holds, has a decision that explains it."""

import asyncio
import json
import math
import re
from collections import Counter
from functools import partial

import pytest
from prometheus_client import REGISTRY

from tests.docs import example
from tests.game.manifests import game_server_set, rolling, sized
from tests.integration.site import Site
from tests.programs import TRIMTAB, attempt, run
from tests.waiting import eventually
from trimtab.api import quantity
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import DEPLOYMENT, NODE
from trimtab.api.meta import Key
from trimtab.bus.follower import follow
from trimtab.messages.decisions import DECISIONS, JOURNAL, Reference, Verdict
from trimtab.messages.narration import headline
from trimtab.runtime.jobs import in_background
from trimtab.runtime.journal import Journal
from trimtab.runtime.stories import story_of
from trimtab_sandbox import manifests

soon = partial(eventually, within=90)
ODD = "\x1b[31m[bold]"


async def told(bus, site, kind, name, pattern):
    """Wait for the object's story to have a decision whose summary matches."""
    story = partial(story_of, bus, Reference(kind, "" if kind == "Node" else site.name, name))
    return await soon(story, lambda found: any(re.search(pattern, each.summary) for each in found))


async def a_spike_fills_a_node(site, bus):
    await site.deploy("spike", cpu="1", rate=30)
    await site.set_load("spike", requests_per_second=300)
    await told(bus, site, "Deployment", "spike", rf"wanted \d+m: \d+ requests/s at .*; got \d+m: {site.name} is full")
    await told(bus, site, "Node", site.name, "is full: .* must do with less")
    await site.set_load("spike", requests_per_second=10)
    await told(bus, site, "ServiceLevelAgreement", "spike", r"resized from [34]\d\d\dm to [12]\d\d\dm")


async def a_slow_dependency_is_held(site, bus):
    await deploy_in_pool(site, "slow", load={"wait-per-request": "1s"})
    story = await told(bus, site, "Deployment", "slow", "^TargetMet is False: more CPU would not help")
    assert "NotCPUBound" in {each.rule for each in story}


async def replicas_are_added(site, bus):
    await deploy_in_pool(site, "wide", replicas=2, rate=150, maxResources={"cpu": 2}, maxReplicas=4)
    await told(bus, site, "ServiceLevelAgreement", "wide", rf"adding \d replicas?, which fits? on {site.name}-pool")
    await told(bus, site, "IntelligentHorizontalPodAutoscaler", "wide-sla", "scaled from 2 to")


async def an_ihpa_scales_both_ways(site, bus):
    await site.apply(pooled(site, "plain", cpu="100m").deployment())
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "plain"}
    for asked, replicas in ((3, 3), (1, 2)):
        providers = [{"type": "Static", "priority": 1, "static": {"replicas": asked}}]
        spec = {"scaleTargetRef": target, "minReplicas": 2, "maxReplicas": 9, "portraitProviders": providers}
        await site.add(IHPA.api_version, IHPA.name, "plain", spec=spec)
        story = await told(bus, site, "Deployment", "plain", rf"scaled from \d to {replicas} replicas")
        await soon(partial(site.pods, "plain"), lambda pods, wanted=replicas: sum(p.running for p in pods) == wanted)
    assert "minReplicas raises the count to 2" in headline(Reference.to(DEPLOYMENT, Key(site.name, "plain")), story)


async def a_fleet_loses_servers(site, bus):
    async def ready(count):
        fleet = partial(site.kube.get, GAME_SERVER_SET, Key(site.name, "lobby"))
        await soon(fleet, lambda found: found.status.updated_ready_replicas == found.status.current_replicas == count)

    options = {"pod": {"nodeSelector": {"pool": site.name}}, "updateStrategy": rolling("ReCreate")}
    await site.apply(game_server_set(site.name, 4, container={"resources": sized("50m")}, **options))
    await ready(4)
    await site.kube.patch(GAME_SERVER, Key(site.name, "lobby-1"), {"spec": {"opsState": "Kill"}})
    await told(bus, site, "GameServer", "lobby-1", "its pod is deleted: its opsState is Kill")
    await ready(3)
    await site.apply(game_server_set(site.name, 1, container={"image": "game:2"}, **options))
    await told(bus, site, "GameServer", "lobby-3", "chosen to leave: the set shrinks to 1")
    await told(bus, site, "GameServerSet", "lobby", "deleted and made anew")
    await ready(1)


def pooled(site, name, **options):
    workload = site.workload(name, **options)
    workload.pod_spec = {"nodeSelector": {"pool": site.name}}
    return workload


async def deploy_in_pool(site, name, **options):
    await site.apply(*pooled(site, name, **options).manifests())


@pytest.fixture(scope="module")
async def busy(sandbox, bus):
    """A namespace in which all of the above has happened."""
    await sandbox.until_ready()
    async with Site(sandbox, "journal") as site:
        node = manifests.node(f"{site.name}-pool", "32")
        node["metadata"]["labels"]["pool"] = site.name
        await site.kube.create(NODE, "", node)
        scenarios = (
            *(a_spike_fills_a_node, a_slow_dependency_is_held, replicas_are_added),
            *(an_ihpa_scales_both_ways, a_fleet_loses_servers),
        )
        await asyncio.gather(*(scenario(site, bus) for scenario in scenarios))
        yield site


def deeds_in_the_audit_log(site):
    for record in site.writes():
        about, body = record["objectRef"], record.get("requestObject")
        if "trimtab-" not in record["user"]["username"] or record["responseStatus"]["code"] >= 300:
            continue
        if about.get("subresource") == "resize":
            cpu = body["spec"]["containers"][0]["resources"]["requests"]["cpu"]
            yield "resize", about["name"], quantity.units("cpu", cpu)
        elif about.get("subresource") == "scale" or (about["resource"] == "gameserversets" and "spec" in body):
            yield "scale", about["name"], body["spec"]["replicas"]
        elif record["verb"] == "delete" and about["resource"] in ("pods", "gameservers"):
            yield "remove", about["name"], None


async def deeds_in_the_journal(site, bus):
    found, pattern = [], f"trimtab.v1.decisions.*.{site.name}.*"
    async with follow(bus, JOURNAL, lambda each: found.append(DECISIONS.decode(each.payload)), pattern) as follower:
        await follower.caught_up.wait()
    assert all(each.rule and each.summary and re.fullmatch("[0-9a-f]{32}", each.trace_id) for each in found)
    assert all(int(each.trace_id, 16) for each in found)
    return Counter(
        (each.topic, each.about.name, each.outcome.get("cpu", each.outcome.get("replicas"))) for each in found
    )


async def test_every_resize_replica_change_and_removal_has_its_decision(busy, bus):
    done = Counter(deeds_in_the_audit_log(busy))
    assert {topic for topic, _, _ in done} == {"resize", "scale", "remove"}
    await eventually(partial(deeds_in_the_journal, busy, bus), lambda explained: not done - explained, within=10)


async def test_explain_for_programs(busy, as_cli):
    result = await attempt(*TRIMTAB, "explain", "sla/spike", "-n", busy.name, "-o", "json", env=as_cli)
    decisions = json.loads(result.output)["decisions"]
    assert all(each.keys() >= {"time", "service", "summary", "inputs", "traceId"} for each in decisions)
    assert [each["time"] for each in decisions] == sorted((each["time"] for each in decisions), reverse=True)
    services = {}
    for each in decisions:
        services.setdefault(each["traceId"], set()).add(each["service"])
    # The way between these two leads through contention, which speaks only when its own verdict changes.
    assert any(found >= {"recommender", "resizer"} for found in services.values())
    assert any("contention" in found for found in services.values())


async def test_explain_for_people(busy, as_cli):
    explain = partial(attempt, *TRIMTAB, "explain", "-n", busy.name, env=as_cli)
    held, recent, typo, elsewhere, odd, unmanaged = (
        await explain("deploy/slow"),
        await explain("ihpa/plain", "--since", "1ms"),
        await explain("sla/spkie"),
        await attempt(*TRIMTAB, "explain", "gss/lobby", env=as_cli),
        await explain(f"pod/{ODD}"),
        await explain(f"rs/{(await busy.pods('slow'))[0].metadata.controller.name}"),
    )
    assert "more CPU would not help" in " ".join(held.output.partition("\n\n")[0].split())
    assert (recent.code, recent.output.partition("\n\n")[2].startswith("Nothing has changed")) == (0, True)
    assert (typo.code, "did you mean sla/spike?" in typo.errors) == (2, True)
    assert (elsewhere.code, f"gss/lobby -n {busy.name}" in elsewhere.errors) == (2, True)
    assert (odd.code, "\x1b" in odd.errors, "[bold]" in odd.errors) == (2, False, True)
    assert (unmanaged.code, "has nothing on" in unmanaged.output) == (0, True)


async def test_explain_does_not_give_a_deleted_ihpas_decision_as_the_present_reason(site, bus, as_cli):
    await site.apply(site.workload("plain", cpu="100m").deployment())
    target = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "plain"}
    providers = [{"type": "Static", "priority": 1, "static": {"replicas": 2}}]
    spec = {"scaleTargetRef": target, "minReplicas": 1, "maxReplicas": 9, "portraitProviders": providers}
    await site.add(IHPA.api_version, IHPA.name, "plain", spec=spec)
    await told(bus, site, "Deployment", "plain", "wanted 2 replicas")
    await site.kube.request("DELETE", IHPA.path(site.name, "plain"))

    explain = partial(run, *TRIMTAB, "explain", "deploy/plain", "-n", site.name, "-o", "json", env=as_cli)
    story = json.loads(await soon(explain, lambda text: "has been deleted" in json.loads(text)["summary"]))
    assert any("wanted 2 replicas" in each["summary"] for each in story["decisions"])


async def test_the_examples_and_top(busy, as_cli):
    lines = example("docs/explain.md", "sh").replace("checkout", "slow").splitlines()
    commands = ([*TRIMTAB, *line.split()[1:], "-n", busy.name] for line in (*lines, "trimtab top -o json"))
    *_, table, as_json = [await run(*command, env=as_cli) for command in commands]
    assert re.search(r"^journal +slow +30/s +1\.\d+s +200ms +1 .* NotCPUBound +Active", table.splitlines()[3]), table
    assert [each["name"] for each in json.loads(as_json)["agreements"]] == ["slow", "spike", "wide"]


async def test_a_stance_is_written_when_it_changes_and_actions_outlast_a_flood(sandbox, bus):
    journal, about = Journal(bus, "test"), Reference("Pod", "flood", "a.b *")
    for rule, cpu in (("Target", 1000), ("Target", 1050), ("Target", 1200), ("Quota", 1200), ("Quota", 1200)):
        journal.stance(Verdict(about, "want", rule, ODD * 1000, {"infinite": math.inf}, {"cpu": cpu}), tolerance=0.1)
    for number in range(6000):
        journal.stance(Verdict(Reference("Pod", "flood", "noisy"), "want", "Target", "", {}, {"cpu": number}))
    journal.action(Verdict(about, "resize", "Target", "resized"))
    async with in_background(journal.run()):
        story = await eventually(partial(story_of, bus, about), lambda found: len(found) == 4)
    told = [(each.rule, each.outcome.get("cpu"), len(each.summary)) for each in story]
    assert told == [("Target", None, 7), ("Quota", 1200, 1024), ("Target", 1200, 1024), ("Target", 1000, 1024)]
    assert REGISTRY.get_sample_value("trimtab_decisions_total", {"result": "dropped"}) == 1003
