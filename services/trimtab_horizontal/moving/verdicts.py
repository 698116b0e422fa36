"""What a move, or a starved pod that stays, says in the journal and on its SLA."""

from trimtab.api.kinds import POD, SLA
from trimtab.messages.decisions import Facts, Reference, Verdict, relatives_of
from trimtab.messages.nodescales import Binding
from trimtab_horizontal.moving.plan import Candidate, Hold


def on_move(candidate: Candidate, node: str) -> Verdict:
    had = f"{candidate.granted}m of the {candidate.need}m that it needs"
    summary = f"evicted {candidate}, which had {had}; {node} has room for its replacement"
    return _verdict(candidate, Binding.NODE_FULL, summary, {"to": node})


def on_hold(candidate: Candidate, hold: Hold) -> Verdict:
    """Without figures, which would change the SLA's condition at every attempt."""
    return _verdict(candidate, hold.reason, f"{candidate} is short of CPU, and stays: {hold.cause}", {})


def _verdict(candidate: Candidate, rule: str, summary: str, outcome: Facts) -> Verdict:
    pod = candidate.pod
    inputs: Facts = {"node": pod.spec.node_name, "granted": candidate.granted, "need": candidate.need}
    related = Reference.to(SLA, candidate.sla.key), *relatives_of(pod)
    return Verdict(Reference.to(POD, pod.key), "move", rule, summary, inputs, outcome, related, candidate.entry.part)
