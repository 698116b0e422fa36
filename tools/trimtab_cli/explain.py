"""`trimtab explain`."""

import asyncio
import sys
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter
from rich.text import Text

from trimtab.api import kinds
from trimtab.api.duration import read_duration
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA, PORTRAIT, REPLICA_PROFILE
from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Object
from trimtab.bus.connection import Bus
from trimtab.bus.follower import stored_subjects
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.kubeconfig import context_namespace
from trimtab.messages.decisions import DECISIONS, Decision, Reference
from trimtab.messages.narration import Line, lines_of
from trimtab.messages.reconcile import RECONCILE
from trimtab.runtime import clock
from trimtab.runtime.jobs import until_first
from trimtab.runtime.present import present_headline
from trimtab.runtime.stories import Story, opened, story_of
from trimtab.text import near_names
from trimtab_cli.connecting import connected
from trimtab_cli.context import NamespaceFlag
from trimtab_cli.finding.flags import ReadingFlags, bus_of
from trimtab_cli.naming import kind_and_name
from trimtab_cli.output import Output, print_json, printable, progress, stdout

_KINDS: tuple[Kind[Any], ...] = (
    *(kinds.SLA, kinds.POD, kinds.NODE, IHPA, GAME_SERVER, GAME_SERVER_SET, PORTRAIT, REPLICA_PROFILE),
    *(kinds.DEPLOYMENT, kinds.STATEFUL_SET, kinds.REPLICA_SET, kinds.DAEMON_SET),
    Kind("Rollout", "argoproj.io/v1alpha1", "rollouts", Object),
)
_LINES = 20  # unless --since asks for more


async def explain(
    name: Annotated[str, Parameter(name="KIND/NAME")],
    /,
    *,
    namespace: NamespaceFlag = None,
    since: str | None = None,
    follow: Annotated[bool, Parameter(name=["--follow", "-f"])] = False,
    output: Output = "table",
    flags: ReadingFlags = ReadingFlags(),
) -> None:
    """Say what trimtab has decided about an object, and why.

    Args:
        name: A pod, workload, SLA, node, IHPA, fleet or game server, such as sla/checkout or deploy/checkout.
        since: All decisions of this last stretch, such as 10m. By default, a table has the latest 20 lines.
        follow: Go on printing decisions as they are made. JSON then has one decision a line, oldest first.
    """
    kind, name = kind_and_name(name, _KINDS)
    namespace = (namespace or context_namespace(flags)) if kind.namespaced else ""
    about = Reference.to(kind, Key(namespace, name))
    start = None if since is None else clock.now() - timedelta(seconds=read_duration("--since", since, least="0"))
    async with bus_of(flags) as settings, connected(settings) as connection:
        decisions = await story_of(connection, about)
        if not decisions:
            await _check_exists(connection, kind, about)
        recent = [each for each in decisions if start is None or each.time >= start]
        summary = await present_headline(connection, about, decisions)
        if output == "table":
            _print_story(
                about, summary if decisions else None, lines_of(recent), most=_LINES if start is None else len(recent)
            )
        elif follow:
            _print_news(recent, output)
        else:
            print_json({"summary": summary, "decisions": recent})
        if follow:
            await _follow(connection, about, decisions, output)


async def _check_exists(bus: Bus, kind: Kind[Any], about: Reference) -> None:
    """Raises InputError with the nearest names, unless the watcher knows the object."""
    known = {Key(*values[1:]) for values in await stored_subjects(bus, DECISIONS, kind.token)}
    if subject := RECONCILE.get(kind):
        event, _ = await bus.last(subject, (about.namespace, about.name))
        if event and not event.deleted_at:
            return
        known |= {Key(*values) for values in await stored_subjects(bus, subject)}
    known.discard(Key(about.namespace, about.name))
    close = near_names(about.name, (key.name for key in known if key.namespace == about.namespace))
    guesses = [f"{about} -n {key.namespace}" for key in sorted(known) if key.name == about.name][:3]
    guesses += [str(Reference(kind.name, about.namespace, each)) for each in close]
    cause = f"there is none in the namespace {about.namespace}" if about.namespace else "there is none"
    raise InputError(str(about), cause, f"did you mean {' or '.join(guesses)}?" if guesses else "")


async def _follow(bus: Bus, about: Reference, shown: Sequence[Decision], output: Output) -> None:
    """Goes on through outages and wipes of NATS."""
    known, lost = set(map(_identity, shown)), False

    async def relay(story: Story) -> None:
        nonlocal known, lost
        while True:
            news = [each for each in await story.news() if _identity(each) not in known]
            known, lost = known | set(map(_identity, news)), False
            _print_news(news, output)
            await asyncio.sleep(0.5)

    while True:
        try:
            async with opened(bus, about) as story:
                await until_first(relay(story), story.until_lost())
        except UnavailableError as error:
            if not lost:
                progress(f"{error}; waiting for it")
            lost = True
            await asyncio.sleep(1)


def _identity(decision: Decision) -> tuple[datetime, Reference, str, str]:
    return decision.time, decision.about, decision.container, decision.topic


def _print_story(about: Reference, summary: str | None, lines: Sequence[Line], most: int) -> None:
    if summary is None:
        stdout.print(printable(f"The journal has nothing on {about}. No SLA, IHPA or fleet has decided on it lately."))
        return
    stdout.print(Text.assemble((printable(f"{about}: "), "bold"), printable(summary), "\n"), soft_wrap=True)
    if not lines:
        stdout.print("Nothing has changed in that stretch; a longer --since shows how it came to this.", style="dim")
    if len(lines) > most:
        stdout.print(f"{len(lines) - most} earlier lines are left out; --since shows them.", style="dim")
    _print_lines(lines[:most])


def _print_news(decisions: Sequence[Decision], output: Output) -> None:
    if output == "table":
        _print_lines(lines_of(decisions))
    else:
        sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(decisions[::-1]))
        sys.stdout.buffer.flush()


def _print_lines(lines: Sequence[Line]) -> None:
    """The newest comes last, as in a log."""
    today = clock.now().astimezone().date()
    for line in reversed(lines):
        time = line.time.astimezone()
        parts = (
            (f"{time:%H:%M:%S}" if time.date() == today else f"{time:%b %d %H:%M:%S}", "dim"),
            (printable(line.about), "cyan"),
            (printable(line.decision.summary), ""),
        )
        stdout.print(Text("  ").join(Text(*part) for part in parts), soft_wrap=True)
