"""The trial's table and verdicts, in Markdown, from whichever runs have been made. No I/O."""

from collections.abc import Collection, Iterator, Sequence
from statistics import fmean

from tests.trial.plan import FIXED, FULL, HPAS, OURS, SERVICES, TARGET, Result, pending

GOAL, SEEDS, TOLERANCE = 0.75, 3, 0.15
PEERS = (*HPAS, FIXED)
_HEADERS = ("Policy", "Seeds", "Requested", "Used", "p99", "Failed", "Meets the target", "Backtest")

Rows = dict[str, dict[int, Result]]  # by family, and by seed


def report(results: Collection[Result]) -> str:
    if not results:
        return "The trial has no results yet."
    parts = [f"The target is a p99 of {1000 * TARGET:.0f} ms with no failed request. Brackets span the seeds."]
    if any(result.timing != FULL for result in results):
        parts.append("**This has runs of a pilot's length, which show only that the trial works.**")
    for service in SERVICES.values():
        if rows := _rows([result for result in results if result.run.service == service.name]):
            apart = ": small Guaranteed pods, which the goal does not cover" if service.is_guaranteed else ""
            claims = [_saving(rows, ours, is_judged=not service.is_guaranteed) for ours in OURS if ours in rows]
            parts += [f"### {service.name}{apart}", _table(rows), " ".join([*claims, *_foresight(rows)])]
    if own := [result.own_use for result in results if result.run.policy in OURS]:
        parts.append(f"trimtab's services, bus and agent used {_spread(own, 'm')}, which no row counts.")
    commits = sorted({result.commit for result in results})
    return "\n\n".join([*parts, f"Measured at {', '.join(commits)}."])


def _rows(results: Sequence[Result]) -> Rows:
    """A search for the fixed size counts once it has ended, as its cheapest run that met the target or its largest."""
    rows: Rows = {family: {} for family in (*OURS, *PEERS)}
    done = {result.run: result for result in results}
    for result in sorted(results, key=lambda each: (each.meets_target, each.requested * (-1) ** each.meets_target)):
        run = result.run
        if not any(pending([run.service], [run.family], [run.seed], done)):
            rows[run.family][run.seed] = result
    return {family: seeds for family, seeds in rows.items() if seeds}


def _table(rows: Rows) -> str:
    lines = [_HEADERS, ("---",) * len(_HEADERS)]
    for family, seeds in rows.items():
        own = seeds.values()
        lines.append(
            (
                family,
                str(len(own)),
                _spread([each.requested for each in own], "m"),
                _spread([each.used for each in own], "m"),
                _spread([each.p99 for each in own], " ms"),
                f"{sum(each.failed for each in own)} of {sum(each.sent for each in own):,}",
                f"{sum(each.meets_target for each in own)} of {len(own)}",
                f"{1000 * fmean(each.predicted for each in own):.0f}m ({_error(own):+.0%})",
            )
        )
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _saving(rows: Rows, ours: str, *, is_judged: bool) -> str:
    """A ratio is given only between runs on the same arrivals that both met the target."""
    if missed := sum(not result.meets_target for result in rows[ours].values()):
        return f"`{ours}` missed the target on {missed} of {len(rows[ours])} seeds, so no saving is claimed."
    ratios, cheapest = [], set()
    for seed, result in rows[ours].items():
        peers = [rows.get(peer, {}).get(seed) for peer in PEERS]
        if None in peers:
            return f"`{ours}` is not compared until every peer has run on seed {seed}."
        if not (meeting := [peer for peer in peers if peer.meets_target]):
            return f"`{ours}` met the target, and on seed {seed} no peer did, so there is no ratio."
        best = min(meeting, key=lambda peer: peer.requested)
        if _is_unbounded(rows[FIXED][seed], best):
            return f"On seed {seed} the best fixed size may lie outside those tried, so `{ours}` is not compared."
        ratios.append(result.requested / best.requested)
        cheapest.add(best.run.family)
    claim = (
        f"`{ours}` requested {fmean(ratios):.2f} times ({min(ratios):.2f} to {max(ratios):.2f}) as much as "
        f"the cheapest peer that met the target: {' or '.join(sorted(cheapest))}."
    )
    if not is_judged:
        return claim
    if len(ratios) < SEEDS:
        return f"{claim} The goal of {GOAL} needs {SEEDS} seeds."
    return f"{claim} That {'meets' if fmean(ratios) <= GOAL else 'misses'} the goal of {GOAL}."


def _is_unbounded(fixed: Result, best: Result) -> bool:
    """Whether a fixed size beyond either end of the ladder could have been the cheapest peer."""
    if fixed.meets_target:
        return fixed.run.setting == SERVICES[fixed.run.service].ladder[0]
    return fixed.requested < best.requested


def _foresight(rows: Rows) -> Iterator[str]:
    """A fixed size needs no prediction, so it is left out."""
    policies = {family: list(seeds.values()) for family, seeds in rows.items() if family != FIXED}
    if not policies:
        return
    worst = max(abs(_error(own)) for own in policies.values())
    yield f"The backtest is off by up to {worst:.0%}, {'within' if worst <= TOLERANCE else 'beyond'} {TOLERANCE:.0%}."
    measured = sorted(policies, key=lambda family: fmean(each.requested for each in policies[family]))
    predicted = sorted(policies, key=lambda family: fmean(each.predicted for each in policies[family]))
    if len(policies) > 1:
        theirs = "the same" if predicted == measured else ", ".join(predicted)
        yield f"From the cheapest on, the order is {', '.join(measured)}; the backtest's is {theirs}."


def _error(results: Collection[Result]) -> float:
    return fmean(each.predicted for each in results) / fmean(each.requested for each in results) - 1


def _spread(figures: Sequence[float], thousandths: str) -> str:
    mean = f"{1000 * fmean(figures):.0f}{thousandths}"
    return mean if len(figures) == 1 else f"{mean} ({1000 * min(figures):.0f} to {1000 * max(figures):.0f})"
