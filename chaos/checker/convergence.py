"""What must be true, in the end, once nothing fails any more."""

from collections.abc import Iterator, Sequence

from chaos.checker.audit import Json, Record
from chaos.checker.world import (
    AGREEMENTS,
    AUTOSCALERS,
    World,
    cpu,
    cpu_bounds,
    cpu_figures,
    holder,
    image,
    labels,
    replicas,
)

_REST_SECONDS = 4
_MILLICORES_PER_REQUEST = 20  # of the sandbox's applications
_MOST_SPARE = 3  # times the work


def unsettled(records: Sequence[Record], now: float, build: int) -> list[str]:
    """What is still amiss. `build` is the last tag that the fleets are given."""
    world = World()
    for record in records:
        world.apply(record)
    found = [
        *(what for agreement in world.all(AGREEMENTS) for what in _agreement(world, agreement)),
        *(what for autoscaler in world.all(AUTOSCALERS) for what in _autoscaler(world, autoscaler)),
        *(what for fleet in world.all("gameserversets") for what in _fleet(world, fleet, build)),
    ]
    found += [f"{_name(pod)} is not ready" for pod in world.live_pods() if not _is_true(pod, "Ready")]
    for resource in (AGREEMENTS, AUTOSCALERS, "gameserversets"):
        found += [
            f"{resource}/{_name(each)} is not Ready" for each in world.all(resource) if not _is_true(each, "Ready")
        ]
    acts = (each for each in records if each.by_trimtab and each.resource.endswith(("/resize", "/scale")))
    return found + [f"it is still at work ({act})" for act in acts if act.time > now - _REST_SECONDS][-1:]


def _agreement(world: World, agreement: Json) -> Iterator[str]:
    name, spec = _name(agreement), agreement["spec"]
    pods, service = world.pods("app", name), world.named("services", name)
    if service is None or not spec.get("minReplicas", 1) <= len(pods) <= spec.get("maxReplicas", len(pods)):
        yield f"{name} has {len(pods)} pods"
        return
    rate = float(service["metadata"]["annotations"]["sandbox.trimtab.io/requests-per-second"])
    work, (least, most) = rate * _MILLICORES_PER_REQUEST / len(pods), cpu_bounds(spec)
    # Under a count, a pod on a full node keeps what it has on purpose.
    most = most if "maxReplicas" in spec else max(round(_MOST_SPARE * work), least)
    for pod in pods:
        if len(set(cpu_figures(pod))) > 1:
            yield f"{_name(pod)} is being resized"
        elif not work < cpu(pod) <= most:
            yield f"{_name(pod)} has {cpu(pod)}m for {work:.0f}m of work"


def _autoscaler(world: World, autoscaler: Json) -> Iterator[str]:
    name, (provider, *_) = _name(autoscaler), autoscaler["spec"]["portraitProviders"]
    if "static" not in provider:
        return
    pods, workload = world.pods("app", name), world.named("deployments", name) or world.named("statefulsets", name)
    if workload is None or not len(pods) == replicas(workload) == provider["static"]["replicas"]:
        yield f"{name} has {len(pods)} pods, not {provider['static']['replicas']}"
        return
    for pod in pods:
        if "kapacitystack.io/pod-state" in labels(pod) or set(cpu_figures(pod)) != {cpu(workload["spec"]["template"])}:
            yield f"{_name(pod)} is still parked, or has not got its size back"


def _fleet(world: World, fleet: Json, build: int) -> Iterator[str]:
    name, rule = _name(fleet), fleet["spec"]["autoscaling"]
    pods = {_name(pod): pod for pod in world.pods("game.kruise.io/owner-gss", name)}
    games = {_name(each): each for each in world.all("gameservers") if _name(each).startswith(name)}
    idle = [server for server, game in games.items() if game["spec"]["opsState"] == "None"]
    if pods.keys() != games.keys() or len(pods) != replicas(fleet):
        yield f"{name} wants {replicas(fleet)} servers, and has the pods {sorted(pods)} for {sorted(games)}"
        return
    # Requests that were on their way when the storm ended keep their servers, and may leave no room for the buffer.
    busy = [game for server, game in games.items() if server not in idle]
    least = min(rule["minAvailable"], rule["maxReplicas"] - len(busy))
    if not (least <= len(idle) <= rule["maxAvailable"] and all(map(holder, busy))):
        yield f"{name} has {len(idle)} idle servers of {len(games)}"
    if f"{name}-last" not in map(holder, games.values()):
        yield f"{name} has not served its last match"
    yield from (
        f"{server} runs {image(pods[server])}" for server in idle if not image(pods[server]).endswith(f":{build}")
    )


def _name(item: Json) -> str:
    return str(item["metadata"]["name"])


def _is_true(item: Json, condition: str) -> bool:
    conditions = item.get("status", {}).get("conditions", ())
    return any((each["type"], each["status"]) == (condition, "True") for each in conditions)
