"""`trimtab release`. It does the work itself, so that it finishes with no service running."""

import asyncio
import sys
from collections.abc import Sequence
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number
from rich.console import Console

from trimtab.api.names import some_of
from trimtab.api.pause import Mode
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube
from trimtab.metrics.config import load_config
from trimtab.runtime.access import lacking
from trimtab.runtime.pauses import FRESH_FOR
from trimtab.runtime.role import Permission
from trimtab_cli.pausing import marks
from trimtab_cli.pausing.report import Change, report, show
from trimtab_cli.pausing.scope import Named, Options, as_arguments, refusal, require_existence, scope_of
from trimtab_cli.release.plan import ReleasePlan, ReleaseRequest
from trimtab_cli.release.rounds import Rounds
from trimtab_cli.release.survey import THEIRS, our_kinds
from trimtab_cli.seconds import as_seconds


async def release(
    named: Named = None,
    /,
    *,
    yes: Annotated[bool, Parameter(name=["--yes", "-y"])] = False,
    remove_gates: bool = False,
    exceed_max_replicas: bool = False,
    prometheus_url: str | None = None,
    timeout: Annotated[float, Parameter(converter=as_seconds, validator=Number(gt=0))] = 600,
    options: Options = Options(),
) -> None:
    """Hand control back: restore the templates' sizes, add the replicas that the load needs, and return parked pods.

    Args:
        named: One sla, ihpa, rp or gss, such as sla/checkout.
        yes: Do not ask first.
        remove_gates: Also remove our readiness gate from pod templates, which rolls their pods.
        exceed_max_replicas: Add the replicas that the load needs, even beyond maxReplicas.
        prometheus_url: A Prometheus to read CPU usage from, for a cluster with no metrics-server.
        timeout: How long to wait for new pods and resizes, in seconds or such as 10m.
    """
    scope = scope_of(named, options)
    if remove_gates and scope.target:
        raise InputError("--remove-gates", "it goes with a whole namespace or --all", "leave out KIND/NAME")
    request, metrics = ReleaseRequest(scope, remove_gates, exceed_max_replicas), load_config(None, prometheus_url)
    async with Kube(options, "trimtab") as kube:
        await require_existence(kube, scope)
        mark, kinds = await marks.prepare(kube, scope, Mode.RELEASED, ""), await our_kinds(kube)
        if missing := await lacking(kube, [Permission(k, ("list",)) for k in (*kinds, *THEIRS)], [scope.namespace]):
            raise refusal(missing)
        rounds = Rounds(kube, request, kinds, metrics)
        plans = {namespace: await rounds.plan(namespace, ReleasePlan()) for namespace in await rounds.namespaces()}
        await _require_permissions(kube, plans)
        changes = [mark.change, *(step.change for each in plans.values() for step in each.steps)]
        notes = [note for each in plans.values() for note in each.notes]
        notes += _in_full([failure for each in plans.values() for failure in each.failures])
        if options.dry_run:
            report(changes, notes, options)
            return
        if not yes:
            _confirm(changes, notes)
        await mark.write(kube)
        await asyncio.sleep(2 * FRESH_FOR)  # for the services' last writes
        unfinished = await rounds.carry_out(list(plans), timeout)
    notes = [*rounds.notes, *_in_full(rounds.failures), f"To take control again: trimtab resume {as_arguments(scope)}"]
    report([mark.change, *rounds.done], notes, options)
    if unfinished := [*unfinished, *rounds.failures]:
        raise UnavailableError(f"the release is not finished: {some_of(unfinished, 3)}; see to that, and run it again")


def _in_full(failures: Sequence[str]) -> list[str]:
    """As notes, since the error names only the first few."""
    return [f"Not handed back: {failure}." for failure in failures]


async def _require_permissions(kube: Kube, plans: dict[str, ReleasePlan]) -> None:
    missing = []
    for namespace, planned in plans.items():
        needs = {Permission(step.kind, ("patch",), part) for step in planned.steps for part in step.patches}
        needs |= {Permission(step.kind, ("create",), "eviction") for step in planned.steps if step.evicts}
        missing += await lacking(kube, needs, [namespace])
    if missing:
        raise refusal(sorted(missing))


def _confirm(changes: Sequence[Change], notes: Sequence[str]) -> None:
    show(changes, notes, Console(stderr=True, markup=False, highlight=False, emoji=False))
    print("Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if not (answer := sys.stdin.readline()):
        print(file=sys.stderr)
        raise InputError("", "there was no answer, so nothing was changed", "give --yes to release without asking")
    if answer.strip().lower() not in ("y", "yes"):
        raise UnavailableError("nothing was changed")
