"""Says why a container has its size. Each step tells the chain up to itself, so that it can be read alone."""

from trimtab.api import duration, quantity
from trimtab.api.kinds import POD, SLA
from trimtab.api.pod import Pod
from trimtab.api.workload_size import Rollback
from trimtab.messages.decisions import Facts, Reference, Verdict, relatives_of
from trimtab.messages.narration import ROLLBACK
from trimtab.messages.nodescales import Binding, Entry, Symptom

WHY: dict[str, str] = {
    Binding.RESIZE_STUCK: "its last resize does not finish",
    Binding.RESIZE_REFUSED: "a change of its CPU was refused",
    Binding.NODE_FULL: "a node has no room for more CPU",
    Binding.CEILING: "its namespace's ceiling allows no more CPU",
    Binding.QUOTA: "a ResourceQuota allows no more CPU",
    Binding.LIMIT_RANGE: "a LimitRange allows no more CPU",
    Binding.CONTAINER_LIMIT: "the request has reached the container's limit, and controlledValues is RequestsOnly",
    Binding.MAX_RESOURCES: "spec.maxResources allows no more CPU",
    Binding.UNHEALTHY: "a container is restarting or failing a probe, so it has at least its template's CPU",
    Binding.THREAD_BOUND: "its threads cannot use more CPU; look for a pool or GOMAXPROCS that was sized at the start",
    Binding.NOT_CPU_BOUND: "more CPU would not help; look at what the service waits for",
    Binding.ERRORS: "requests are failing, so sizes are held",
    Binding.NO_SAMPLES: "there is no sample",
    Binding.RESIZING: "its last resize has yet to show",
    Binding.ROLLED_BACK: "a smaller size did harm, and was taken back",
    Binding.THROTTLED: "its limit throttles it, or lately did",
    Binding.NODE_BUSY: "other pods keep it waiting for a CPU, or lately did, so it needs a higher request",
    Binding.STARTING: "it is starting",
    Binding.LEARNING: "too little is known yet to shrink it",
    Binding.OPEN_REQUESTS: "requests are open and none has finished, so it does not shrink",
    Binding.REBALANCING: "some of its peers have just left, and their traffic has yet to reach it",
    Binding.ROLLOUT: "nothing shrinks during a rollout",
    Binding.CROWDED: "its node is nearly full, so it keeps what it has",
    Binding.SUDDEN_DROP: "most of its load vanished at once, and may return as fast",
    Binding.LULL: "its load has paused, and is sized for as it was before",
    Binding.RECENT_PEAK: "it keeps a share of its recent peak",
    Binding.GROW_ONLY: "a pause lets it only grow",
    Binding.TARGET: "",
    Binding.BACKGROUND: "it uses CPU that its requests do not account for",
    Binding.BURSTS: "its limit equals its request, so it keeps room for bursts",
    Binding.IDLE: "it is idle",
    Binding.FLOOR: "it keeps enough to answer its probes and wake up; spec.minResources replaces this floor",
    Binding.MIN_RESOURCES: "spec.minResources allows no less",
    Binding.OVERRIDE: "its game server asks for this size",
    Binding.STANDBY: "its ReplicaProfile parks or wakes it",
}

_HARM: dict[str, str] = {
    Symptom.RESTART: "was restarted",
    Symptom.OOM_KILL: "was OOM-killed",
    Symptom.LOST_READINESS: "lost its readiness",
    Symptom.FAILED_PROBE: "failed a probe",
    Symptom.STALL: "was held back by its limit",
    Symptom.MISSED_TARGET: "missed the target",
}


def rollback_story(rollback: Rollback) -> str:
    size = f"{rollback.size.cpu.request}m of CPU"
    if rollback.symptom == Symptom.OOM_KILL:
        size = f"{quantity.spell('memory', rollback.size.memory.limit)} of memory"
    harm = _HARM.get(rollback.symptom, "was harmed")
    return f"a pod {harm} after it was shrunk to {size}; that was taken back, and a floor keeps it from happening again"


def verdict_on_rollback(pod: Pod, entry: Entry, rollback: Rollback) -> Verdict:
    inputs: Facts = {**_inputs(entry), "symptom": rollback.symptom, "harmful": rollback.size.cpu.request}
    return _verdict(pod, entry, ROLLBACK, Binding.ROLLED_BACK, rollback_story(rollback), inputs)


def verdict_on(pod: Pod, entry: Entry, topic: str) -> Verdict:
    return _verdict(pod, entry, topic, entry.binding, _chain(entry, pod.spec.node_name), _inputs(entry))


def outcome_of(entry: Entry) -> Facts:
    size = entry.granted or entry.capped
    outcome: Facts = {"cpu": size.cpu.request, "memory": size.memory.request, "preview": entry.preview}
    return outcome | {"wanted": entry.capped.cpu.request} if entry.shortfall else outcome


def _verdict(pod: Pod, entry: Entry, topic: str, rule: str, story: str, inputs: Facts) -> Verdict:
    related = (Reference(SLA.name, entry.namespace, entry.sla), *relatives_of(pod))
    summary = f"{entry.container}: {story}" if entry.shares_pod else story
    return Verdict(Reference.to(POD, pod.key), topic, rule, summary, inputs, outcome_of(entry), related, entry.part)


def _chain(entry: Entry, node: str) -> str:
    wanted, capped, present = entry.desired, entry.capped.cpu.request, entry.applied.cpu.request
    why = "" if entry.shortfall else ": ".join(filter(None, (WHY.get(entry.binding, entry.binding), entry.cause)))
    verb = "would want" if entry.preview else "keeps" if wanted == capped == present else "wanted"
    parts = [": ".join(filter(None, (f"{verb} {wanted}m", _load(entry))))]
    parts.append(": ".join(filter(None, (f"bounded to {capped}m" if capped != wanted else "", why))))
    if entry.shortfall:
        parts.append(f"got {capped - entry.shortfall}m: {node} is full")
    if entry.binding == Binding.THROTTLED and (limit := entry.capped.cpu.limit) > max(entry.applied.cpu.limit, capped):
        parts.append(f"limit {limit}m")
    if (memory := entry.capped.memory.request) != entry.applied.memory.request:
        parts.append(f"memory {quantity.spell('memory', memory)}")
    return "; ".join(filter(None, (*parts, entry.memory_note)))


def _load(entry: Entry) -> str:
    sample, usage = entry.sample, entry.usage
    if sample is None:
        return f"it uses {usage.cores * 1000:.0f}m" if usage else ""
    if not sample.throughput:
        return "no request finished"
    rate = f"{sample.throughput:.0f}" if sample.throughput >= 10 else f"{sample.throughput:.2g}"
    cost = f" at {duration.spell(entry.cost)} each" if entry.cost else ""
    late = " (over the target)" if entry.urgency > 1 else ""
    return (
        f"{rate} requests/s{cost}, answered in {duration.spell(sample.percentile_time or sample.response_time)}{late}"
    )


def _inputs(entry: Entry) -> Facts:
    inputs: Facts = {
        "container": entry.container,
        "applied": entry.applied.cpu.request,
        "desired": entry.desired,
        "capped": entry.capped.cpu.request,
        "shortfall": entry.shortfall,
        "urgency": round(entry.urgency, 3),
    }
    if sample := entry.sample:
        inputs |= {"cpuPerRequest": entry.cost} if entry.cost else {}
        inputs |= {"requestsPerSecond": round(sample.throughput, 3), "responseTime": round(sample.response_time, 6)}
    return inputs | ({"cpuUsed": round(entry.usage.cores * 1000)} if entry.usage else {})
