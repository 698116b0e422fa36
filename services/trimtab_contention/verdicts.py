"""What a node's grants say in the journal."""

from trimtab.api.kinds import NODE, POD
from trimtab.api.names import some_of
from trimtab.api.pod import Pod
from trimtab.messages.decisions import Facts, Reference, Verdict, relatives_of
from trimtab.messages.narration import GRANT
from trimtab.messages.nodescales import Binding, NodeScales, Pool, Request


def on_node(granted: NodeScales, pool: Pool) -> Verdict:
    short = [entry for entry in granted.entries if entry.shortfall and not entry.preview]
    shortfall = sum(entry.shortfall for entry in short)
    names = [name for _, name in dict.fromkeys(entry.key for entry in short)]
    summary = "it has room for all that its managed pods want"
    if short:
        wants = f"its managed pods want {pool.wanted}m of the {pool.cpu}m that it has for them"
        summary = f"{granted.node} is full: {wants}, and {some_of(names, 3)} must do with less"
    pods = len({entry.uid for entry in granted.entries})
    inputs: Facts = {"pool": pool.cpu, "wanted": pool.wanted, "pods": pods, "shortfall": shortfall}
    rule = Binding.NODE_FULL if short else "Fits"
    about = Reference(NODE.name, "", granted.node)
    return Verdict(
        about, "share", rule, "; ".join(filter(None, (summary, pool.problem))), inputs, {"short": len(names)}
    )


def on_refusal(pod: Pod, request: Request) -> Verdict:
    summary = f"the size that it asks for is refused: {request.refusal}"
    return Verdict(Reference.to(POD, pod.key), GRANT, Binding.asked_of(pod), summary, related=relatives_of(pod))
