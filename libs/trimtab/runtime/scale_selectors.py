"""The selectors of the custom resources that autoscalers aim at, for `trimtab.api.rivalry`.

No event announces a change of a `scale` subresource, so each is read when an autoscaler first names it, and then
now and again.
"""

import asyncio
import time
from collections.abc import Callable
from typing import Any

from trimtab.api.kinds import Kind
from trimtab.api.meta import Key
from trimtab.api.relations import Aiming, target_of
from trimtab.api.rivalry import BUILT_IN, Named, ScaleTarget, Selectors
from trimtab.api.selector import LabelSelector
from trimtab.errors import UnavailableError
from trimtab.kube.discovery import Discovery
from trimtab.kube.scale import ANY_KIND, read_selector
from trimtab.runtime.role import Permission
from trimtab.runtime.service import Service
from trimtab.runtime.telemetry import log

READ_SCALES = Permission(ANY_KIND, ("get",), "scale")

_TICK = 0.5  # seconds
_RETRY, _REFRESH = 2, 300  # seconds; the wait for a missing selector doubles from the first
_LONGEST_RETRY = 60


class ScaleSelectors:
    def __init__(self, service: Service, *autoscalers: Kind[Any]) -> None:
        self._service, self._discovery = service, Discovery(service.kube)
        self._aimed_at = [service.cache[kind].index(_custom_target) for kind in autoscalers]
        self._selectors: dict[str, dict[Named, LabelSelector]] = {}  # by namespace
        self._schedule: dict[ScaleTarget, tuple[float, float]] = {}  # the time of the last read, and the wait
        self._listeners: list[Callable[[str], None]] = []
        service.background(self._follow)

    def in_namespace(self, namespace: str) -> Selectors:
        return self._selectors.get(namespace, {})

    def on_change(self, listener: Callable[[str], None]) -> None:
        """It is called with the namespace."""
        self._listeners.append(listener)

    async def _follow(self) -> None:
        while True:
            wanted = {each for index in self._aimed_at for each in index.values() if isinstance(each, ScaleTarget)}
            for target in self._schedule.keys() - wanted:
                self._note(target, None)
                self._schedule = {each: times for each, times in self._schedule.items() if each[:2] != target[:2]}
            for target in wanted:
                read_at, wait = self._schedule.get(target, (0, 0))
                if time.monotonic() - read_at >= wait:
                    wait = _REFRESH if await self._read(target) else min(max(2 * wait, _RETRY), _LONGEST_RETRY)
                    self._schedule[target] = time.monotonic(), wait
            await asyncio.sleep(_TICK)

    async def _read(self, target: ScaleTarget) -> bool:
        """Returns whether it has a selector. Through an outage, the last one stands."""
        try:
            selector = await read_selector(self._service.kube, self._discovery, target)
        except UnavailableError as error:
            if self._service.problems.is_new((target, str(error))):
                log.warning("a scale cannot be read", kind=target.kind, object=str(target.key), cause=str(error))
            return False
        self._note(target, selector)
        return selector is not None

    def _note(self, target: ScaleTarget, selector: LabelSelector | None) -> None:
        namespace, named = target.key.namespace, (target.kind, target.key.name)
        if self.in_namespace(namespace).get(named) == selector:
            return
        if selector:
            self._selectors.setdefault(namespace, {})[named] = selector
        else:
            del self._selectors[namespace][named]
        for listener in self._listeners:
            listener(namespace)


def _custom_target(autoscaler: Aiming) -> list[ScaleTarget]:
    target = target_of(autoscaler)
    if target.kind in BUILT_IN:
        return []
    return [ScaleTarget(Key(autoscaler.key.namespace, target.name), target.kind, target.api_version)]
