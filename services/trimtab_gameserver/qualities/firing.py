"""Turns a changed verdict into an edit of the GameServer. It reads only the pod's conditions, whoever wrote them."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime

import msgspec
from msgspec.structs import replace

from trimtab.api import labels
from trimtab.api.game import keys, quality
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.match import BY_QUALITY, in_match, is_recorded
from trimtab.api.game.quality import Quality
from trimtab.api.game.server import (
    ALLOCATED,
    IDLE,
    KILL,
    MAINTAINING,
    RESERVED,
    WAIT_TO_BE_DELETED,
    GameServer,
    Override,
    QualityCondition,
)
from trimtab.api.pod import Pod
from trimtab.api.schema import Json
from trimtab.api.size import Requirements
from trimtab_gameserver import verdicts
from trimtab_gameserver.actions import Action, Event, Patch, metadata
from trimtab_gameserver.allocation.grant import is_reserved
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.qualities.occupancy import ends_match, is_of_earlier_process
from trimtab_gameserver.qualities.template import TemplateError, render
from trimtab_gameserver.server.report import status_write
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import read_time


def fire(server: Server, around: Surroundings) -> list[Action]:
    pod, game, qualities = server.pod, server.game, server.fleet.spec.service_qualities
    if not (pod and game and qualities) or game.metadata.annotations.get(keys.POD_UID) != pod.metadata.uid:
        return []
    if is_recorded(game, pod) and not server.in_match:
        return []  # until the match is cleared away, since any other opsState would revive it
    stored = {each.name: each for each in game.status.service_qualities_conditions}
    edit, entries, changed = _Edit(game), [], False
    for each in qualities:
        entry, verdict = stored.get(each.name, QualityCondition(each.name)), verdict_of(each, pod)
        if verdict and _is_news(each, verdict, entry, server) and not _must_wait(each, verdict, entry, server):
            changed, acted_at = True, entry.last_action_transition_time
            for action in [] if each.permanent and acted_at else _matching(each, verdict):
                acted_at = around.now.replace(microsecond=0)
                edit.apply(each, action, verdict.result)
                if action.ops_state and (state := edit.rendered_ops_state(each, action, verdict.result)):
                    is_current = not _predates_allocation(verdict, game, pod, around.now)
                    finished = is_current and ends_match(each, _asked_by(each, entry) if entry.status else None)
                    objection = _objection(each, qualities, pod) if state == IDLE else ""
                    if server.in_match:
                        edit.set_ops_state_in_match(state, objection, is_current=is_current, finished=finished)
                    else:
                        edit.spec["opsState"] = objection or state
            entry = replace(verdict, last_action_transition_time=acted_at)
        entries.append(entry)
    if not changed:
        return []
    news = ", ".join(f"{each.name} is {each.status}" for each in entries if each != stored.get(each.name))
    changes = ", ".join(f"{name} to {value}" for name, value in edit.spec.items()) or "its metadata or containers"
    why = verdicts.on_server(server, "quality", "ServiceQuality", f"the quality {news}, which sets {changes}")
    patches = [Patch(GAME_SERVER, game, body, why=why)] if (body := edit.body()) else []
    return [*patches, *status_write(server, game, tuple(entries), around, fenced=not patches), *edit.warnings]


def verdict_of(of: Quality, pod: Pod) -> QualityCondition | None:
    found = pod.condition(keys.GAME + of.name)
    if found is None or found.status == "Unknown":
        return None
    result = found.message.replace("|", "").replace("\n", "")
    return QualityCondition(of.name, found.status, result, found.last_probe_time, found.last_transition_time)


def allocated_since(game: GameServer, pod: Pod, now: datetime) -> datetime | None:
    """A match that was begun by hand has no time until it is recorded."""
    return (read_time(game.metadata.annotations.get(keys.ALLOCATED_AT)) or now) if in_match(game, pod) else None


def _is_news(of: Quality, verdict: QualityCondition, acted_on: QualityCondition, server: Server) -> bool:
    if (verdict.status, verdict.result) != (acted_on.status, acted_on.result):
        return True
    if server.pod is None or server.revision is None or verdict.last_probe_time == acted_on.last_probe_time:
        return False
    container = of.container_name or next(iter(server.revision.containers))
    is_renewed = is_of_earlier_process(acted_on.last_probe_time, server.pod, container)
    return is_renewed and _asked_by(of, verdict) == ALLOCATED


def _must_wait(of: Quality, verdict: QualityCondition, acted_on: QualityCondition, server: Server) -> bool:
    """Nothing would bring back a reservation that a health probe had overwritten, so the verdict waits for its end."""
    is_reserved_by_another = server.ops_state == RESERVED and _asked_by(of, acted_on) != RESERVED
    would_lift = _asked_by(of, verdict) not in ("", RESERVED, ALLOCATED, WAIT_TO_BE_DELETED, KILL)
    return is_reserved_by_another and would_lift and not server.in_match


def _predates_allocation(verdict: QualityCondition, game: GameServer, pod: Pod, now: datetime) -> bool:
    """A condition's times are whole seconds. In doubt, the allocation stands."""
    since, times = allocated_since(game, pod, now), (verdict.last_probe_time, verdict.last_transition_time)
    return since is not None and all(time <= since for time in times if time)


def _matching(of: Quality, verdict: QualityCondition) -> list[quality.Action]:
    actions = of.service_quality_action
    return [each for each in actions if str(each.state) == verdict.status and each.result in ("", verdict.result)]


def _objection(to: Quality, qualities: tuple[Quality, ...], pod: Pod) -> str:
    """The opsState on which another quality insists, such as Maintaining for as long as a health probe fails."""
    others = ((each, verdict_of(each, pod)) for each in qualities if each is not to and not each.permanent)
    asked = [_asked_by(each, verdict) for each, verdict in others if verdict]
    return next((state for state in reversed(asked) if state not in ("", IDLE)), "")


def _asked_by(of: Quality, verdict: QualityCondition) -> str:
    """The opsState that the verdict sets; empty if it sets none."""
    asked = ""
    for action in _matching(of, verdict):
        with suppress(TemplateError):
            state = render(action.ops_state, verdict.result)
            asked = state if state and labels.is_value(state) else asked
    return asked


@dataclass
class _Edit:
    game: GameServer
    spec: Json = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    overrides: dict[str, Override] = field(default_factory=dict)
    warnings: list[Action] = field(default_factory=list)

    def rendered_ops_state(self, of: Quality, action: quality.Action, result: str) -> str | None:
        return self._rendered(of, "InvalidOpsState", action.ops_state, result, labels.is_value)

    def set_ops_state_in_match(self, state: str, objection: str, *, is_current: bool, finished: bool) -> None:
        """A None that does not report the match as finished leads back to Allocated."""
        if state == IDLE and finished and objection != ALLOCATED:
            self.annotations[keys.MATCH_OVER] = "true"
            self.spec["opsState"] = objection or IDLE
        elif state == IDLE and self.game.ops_state != ALLOCATED:
            self.spec["opsState"] = ALLOCATED if objection in ("", WAIT_TO_BE_DELETED, KILL) else objection
        elif state != IDLE and (is_current or state == MAINTAINING):  # which may have waited for a reservation
            self.spec["opsState"] = state
        if self.spec.get("opsState") == MAINTAINING and self.game.ops_state != MAINTAINING:
            self.annotations[keys.MAINTAINED_BY] = BY_QUALITY

    def apply(self, of: Quality, action: quality.Action, result: str) -> None:
        for name, written in (("Update", action.update_priority), ("Deletion", action.deletion_priority)):
            if written is not None and (text := self._rendered(of, f"Invalid{name}Priority", written, result, _is_int)):
                self.spec[f"{name.lower()}Priority"] = int(text)
        if action.network_disabled is not None:
            self.spec["networkDisabled"] = action.network_disabled
        for reason, given, into, is_valid in (
            ("InvalidLabel", action.labels, self.labels, labels.is_value),
            ("InvalidAnnotation", action.annotations, self.annotations, lambda text: len(text) <= 32 * 1024),
        ):
            for key, written in given.items():
                if not labels.is_key(key) or is_reserved(key):
                    self._warn(of, reason, f"it cannot set the key {key[:80]!r}")
                elif (text := self._rendered(of, reason, written, result, is_valid)) is not None:
                    into[key] = text
        for new in action.containers:
            self.overrides = self.overrides or {each.name: each for each in self.game.spec.containers}
            old = self.overrides.get(new.name, Override(new.name))
            size = Requirements(
                old.resources.requests | new.resources.requests, old.resources.limits | new.resources.limits
            )
            self.overrides[new.name] = Override(new.name, new.image or old.image, size)

    def body(self) -> Json:
        spec = self.spec | ({"containers": msgspec.to_builtins([*self.overrides.values()])} if self.overrides else {})
        return metadata(self.labels, self.annotations) | ({"spec": spec} if spec else {})

    def _rendered(
        self, of: Quality, reason: str, written: int | str, result: str, is_valid: Callable[[str], bool]
    ) -> str | None:
        try:
            if is_valid(text := render(str(written), result)):
                return text
            self._warn(of, reason, f"{text[:80]!r} is not a valid value")
        except TemplateError as error:
            self._warn(of, reason, f"the template {str(written)[:80]!r} is broken: {error}")
        return None

    def _warn(self, of: Quality, reason: str, cause: str) -> None:
        self.warnings.append(Event(GAME_SERVER, self.game, "Warning", reason, f"the quality {of.name}: {cause}"))


def _is_int(text: str) -> bool:
    return re.fullmatch(r"\s*[+-]?[0-9]{1,10}\s*", text) is not None and abs(int(text)) < 2**31
