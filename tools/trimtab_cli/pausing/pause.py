"""`trimtab pause` and `trimtab resume`."""

import asyncio

from trimtab.api.names import some_of
from trimtab.api.pause import PAUSABLE, REASON_LIMIT, ActivePause, Mode, Scope
from trimtab.errors import InputError
from trimtab.kube.client import Kube, ignoring
from trimtab.messages.decisions import usual_name
from trimtab.runtime.access import lacking
from trimtab.runtime.pauses import FRESH_FOR
from trimtab.runtime.role import Permission
from trimtab_cli.existence import listed
from trimtab_cli.pausing import marks
from trimtab_cli.pausing.report import Change, report
from trimtab_cli.pausing.scope import (
    Named,
    Options,
    as_arguments,
    in_words,
    refusal,
    require_existence,
    scope_of,
)

_NAMES_SHOWN = 8


async def pause(
    named: Named = None, /, *, grow_only: bool = False, reason: str = "", options: Options = Options()
) -> None:
    """Stop every resize, scale and removal. Pods stay as they are, and game servers are still allocated.

    Args:
        named: One sla, ihpa, rp or gss, such as sla/checkout.
        grow_only: Go on adding CPU, memory and replicas, and take none away.
        reason: Shown in the conditions of all that is paused.
    """
    scope = scope_of(named, options)
    if len(reason) > REASON_LIMIT:
        raise InputError("--reason", f"it is longer than {REASON_LIMIT} characters")
    async with Kube(options, "trimtab") as kube:
        await require_existence(kube, scope)
        mark = await marks.prepare(kube, scope, Mode.GROW_ONLY if grow_only else Mode.PAUSED, reason)
        if not options.dry_run:
            await mark.write(kube)
            await asyncio.sleep(FRESH_FOR)  # so that it holds by the time we say so
        notes = [] if scope.target else [await _coverage(kube, scope)]
        pauses, _ = await marks.visible(kube, scope.namespace)
    stricter = (ActivePause.of(each) for each in pauses if grow_only and each.key != mark.key)
    notes += [marks.still(each) for each in stricter if each.mode is not mark.mode and _overlap(each.scope, scope)]
    report([mark.change], [*notes, f"To undo it: trimtab resume {as_arguments(scope)}"], options)


async def resume(named: Named = None, /, *, options: Options = Options()) -> None:
    """Lift the pause or release that was made with the same arguments. Wider and narrower ones stay, and are listed.

    Args:
        named: One sla, ihpa, rp or gss, such as sla/checkout.
    """
    scope = scope_of(named, options)
    async with Kube(options, "trimtab") as kube:
        pauses, unseen = await marks.visible(kube, scope.namespace)
        lifted = [each for each in pauses if ActivePause.of(each).scope == scope]
        staying = [
            pause for pause in map(ActivePause.of, pauses) if pause.scope != scope and _overlap(pause.scope, scope)
        ]
        if not lifted:
            await require_existence(kube, scope)
            if unseen:
                raise refusal(unseen)
            if wider := [each for each in staying if _includes(each.scope, scope)]:
                cause = f"it has no pause of its own, and that of {in_words(wider[0].scope)} holds it"
                raise InputError(in_words(scope), cause, f"run trimtab resume {as_arguments(wider[0].scope)}")
        needs = {Permission(marks.kind_of_pause(each), ("delete",)) for each in lifted}
        if missing := await lacking(kube, needs, [scope.namespace]):
            raise refusal(missing)
        for each in [] if options.dry_run else lifted:
            with ignoring(404):
                await kube.request("DELETE", marks.kind_of_pause(each).path(*each.key))
    changes = [Change(type(each).__name__, *each.key, "Resumed", f"resume {in_words(scope)}") for each in lifted]
    notes = [] if lifted else [f"There is no pause of {in_words(scope)}."]
    notes += [f"An administrator's pause may still hold, as you may not {each}." for each in unseen]
    report(changes, [*notes, *map(marks.still, staying)], options)


def _includes(outer: Scope, inner: Scope) -> bool:
    return outer.covers(inner.namespace, [inner.target] if inner.target else [])


def _overlap(one: Scope, other: Scope) -> bool:
    return _includes(one, other) or _includes(other, one)


async def _coverage(kube: Kube, scope: Scope) -> str:
    names = [
        f"{usual_name(kind.name)}/{each.key.name}" + ("" if scope.namespace else f" in {each.key.namespace}")
        for kind in PAUSABLE
        for each in await listed(kube, kind, scope.namespace)
        if each.metadata.controller is None
    ]
    return f"It covers {f'{some_of(names, _NAMES_SHOWN)}, and ' if names else ''}whatever is created later."
