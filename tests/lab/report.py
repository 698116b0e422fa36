"""A run's records and verdicts as text. No I/O."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from tests.lab.record import PERIOD, MachineRecord, Record
from tests.lab.verdicts import Claim, Verdict


def summary(records: Sequence[Record], verdicts: Sequence[Verdict]) -> str:
    """A row for each workload, under its twin's. CPU is summed over the application's containers."""
    rows = [
        ["WORKLOAD", "SENT", "FAILED", "RESTARTS", "P99", "PODS", "SMALLEST", "REQUESTED", "AT-END", "USED", "VERDICT"]
    ]
    for record in records:
        own = [verdict for verdict in verdicts if verdict.workload == record.name]
        broken = ", ".join(verdict.claim for verdict in own if not verdict.holds)
        requested = [sum(pod.request for pod in snapshot.pods) for snapshot in record.snapshots]
        counts = [len(snapshot.pods) for snapshot in record.snapshots]
        used = [usage.total for usage in record.usage.values()]
        rows.append(
            [
                record.name,
                len(record.replies),
                len(record.failures),
                record.restarts,
                _milliseconds(np.percentile([reply.took for reply in record.replies], 99)),
                counts[0] if min(counts) == max(counts) else f"{min(counts)}-{max(counts)}",
                f"{record.least_request}m",
                f"{fmean(requested):.0f}m",
                f"{requested[-1]}m",
                f"{fmean(used):.0f}m" if used else "-",
                f"FAILS: {broken}" if broken else "ok" if own else "",
            ]
        )
    return _aligned(rows)


def findings(verdicts: Sequence[Verdict]) -> str:
    """Each claim's tally, with the evidence. That of `no harm` is in the summary already, unless it fails."""
    lines = []
    for claim in Claim:
        judged = [verdict for verdict in verdicts if verdict.claim is claim]
        lines.append(f"{claim.capitalize()}: {sum(verdict.holds for verdict in judged)} of {len(judged)}")
        lines += [
            f"  {'ok   ' if verdict.holds else 'FAILS'} {verdict.workload}: {verdict.evidence}"
            for verdict in judged
            if claim is not Claim.NO_HARM or not verdict.holds
        ]
    return "\n".join(lines)


def timeline(record: Record, machine: MachineRecord) -> str:
    """A row for each snapshot, with the requests that were due until the next. Conditions show when they change."""
    replies = defaultdict(list)
    for reply in record.replies:
        replies[reply.at // PERIOD].append(reply)
    header = "TIME READY RESTARTS REQUEST/LIMIT MEMORY USED THROTTLED SENT FAILED MEAN MAX MACHINE BINDING CONDITIONS"
    rows, conditions = [header.split()], ""
    for step, snapshot in enumerate(record.snapshots):
        usage, took = record.usage.get(snapshot.at), [reply.took for reply in replies[step]]
        rows.append(
            [
                snapshot.at,
                f"{sum(pod.ready for pod in snapshot.pods)}/{len(snapshot.pods)}",
                snapshot.restarts,
                ",".join(f"{pod.request}/{pod.limit or '-'}" for pod in snapshot.pods),
                f"{max((pod.memory for pod in snapshot.pods), default=0) >> 20}Mi",
                f"{usage.total:.0f}m" if usage else "-",
                f"{usage.throttled:.0%}" if usage else "-",
                len(took),
                sum(not reply.ok for reply in replies[step]),
                _milliseconds(fmean(took)) if took else "-",
                _milliseconds(max(took)) if took else "-",
                f"{machine.busy[step]:.0%}" if step < len(machine.busy) else "-",
                snapshot.binding or "-",
                snapshot.conditions if snapshot.conditions != conditions else "",
            ]
        )
        conditions = snapshot.conditions
    return _aligned(rows)


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:.0f}ms"


def _aligned(rows: Iterable[Sequence[object]]) -> str:
    cells = [list(map(str, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)
