"""What a resize says in the journal."""

from msgspec.structs import replace

from trimtab.api import quantity
from trimtab.api.kinds import POD
from trimtab.api.size import RESOURCES
from trimtab.capacity.size_story import WHY, verdict_on
from trimtab.messages.decisions import Facts, Reference, Verdict, relatives_of
from trimtab.messages.narration import RESIZE
from trimtab_resizer.plan import Resize


def on_resize(resize: Resize) -> Verdict:
    cause = _cause(resize)
    if resize.withdraws:
        which = f"the last resize of {resize.part}" if resize.part else "its last resize"
        cause = replace(cause, rule="KubeletRefused", summary=f"the kubelet has refused {which}")
    if resize.repairs:
        cause = replace(cause, summary="its container ended before the kubelet had applied its last resize")
    outcome: Facts = {
        "cpu": sum(size.cpu.request for size in resize.sizes.values()),
        "memory": sum(size.memory.request for size in resize.sizes.values()),
        "generation": resize.pod.metadata.generation + 1,
    }
    return replace(cause, summary=f"{cause.summary}; resized {_changes(resize)}", outcome=outcome)


def on_refusal(resize: Resize, objection: str) -> Verdict:
    cause = _cause(resize)
    return replace(cause, rule="ResizeRefused", summary=f"{cause.summary}; not resized: {objection}", outcome={})


def _cause(resize: Resize) -> Verdict:
    pod = resize.pod
    if resize.entry:
        return verdict_on(pod, resize.entry, RESIZE)
    inputs: Facts = {"applied": sum(size.cpu.request for size in resize.before.values())}
    summary = WHY.get(resize.binding, resize.binding)
    return Verdict(Reference.to(POD, pod.key), RESIZE, resize.binding, summary, inputs, related=relatives_of(pod))


def _changes(resize: Resize) -> str:
    changes = []
    for name, before in resize.before.items():
        for resource in RESOURCES:
            old, new = before[resource], resize.sizes[name][resource]
            what = [name] * (len(resize.sizes) > 1) + [resource] * (resource != "cpu")
            figures = (old.request, new.request) if old.request != new.request else (old.limit, new.limit)
            spelled = [f"{each}m" if resource == "cpu" else quantity.spell(resource, each) for each in figures]
            if old != new:
                changes.append(
                    " ".join((*what, *["limit"] * (old.request == new.request), "from {} to {}".format(*spelled)))
                )
    return ", ".join(changes)
