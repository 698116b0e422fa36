"""The routes about the real cluster. Each shows only what the caller's namespaces hold."""

from datetime import timedelta
from functools import partial
from typing import Any

from aiohttp import web
from msgspec.structs import replace

from trimtab.api.game.kinds import GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.kinds import NODE, SLA, Kind, T
from trimtab.api.meta import Key
from trimtab.api.names import NAME_LIMIT
from trimtab.errors import InputError, UnavailableError
from trimtab.messages.decisions import Reference
from trimtab.messages.nodescales import GRANTED
from trimtab.metrics.prometheus import Prometheus
from trimtab.runtime import clock
from trimtab.runtime.http_api import ACCESS, RefusalError, json_response
from trimtab.runtime.present import cached_headline
from trimtab.runtime.reflector import reflect
from trimtab.runtime.service import Service
from trimtab.runtime.stories import story_of
from trimtab.runtime.telemetry import VERSION
from trimtab.runtime.tokens import Access
from trimtab_console.api.asking import span_of, window_of, words_of
from trimtab_console.charts import Charts
from trimtab_console.health import Health
from trimtab_console.history import thinned
from trimtab_console.role import ROLE
from trimtab_console.survey import Survey
from trimtab_console.views import autoscalers, finder, overview, story
from trimtab_console.views.fleets import Fleets
from trimtab_console.views.nodes import Holdings
from trimtab_console.views.pods import pods_of

_TREND_SECONDS, _TREND_POINTS = 300, 60


class ClusterRoutes:
    def __init__(self, service: Service, prometheus: Prometheus | None) -> None:
        self._bus, self._cache, grants = service.bus, service.cache, service.node_scales(GRANTED)
        self._survey, self._health = Survey(self._cache, grants), Health()
        self._charts = Charts(self._survey.history, prometheus)
        self._holdings, self._fleets = Holdings(self._cache, grants.get), Fleets(self._cache)
        self._kinds = service.role.caches
        service.background(self._survey.run)
        service.background(lambda: reflect(service.bus, self._health, service.problems))

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/status", self._status),
            web.get("/overview", self._overview),
            web.get("/slas/{namespace}/{name}", self._sla),
            web.get("/ihpas/{namespace}/{name}", self._ihpa),
            web.get("/nodes", self._nodes),
            web.get("/nodes/{name}", self._node),
            web.get("/fleets", self._all_fleets),
            web.get("/fleets/{namespace}/{name}", self._fleet),
            web.get("/decisions/{kind}/{name}", self._decisions),
            web.get("/decisions/{kind}/{namespace}/{name}", self._decisions),
            web.get("/search", self._search),
        ]

    async def _status(self, request: web.Request) -> web.Response:
        namespaces, services = request[ACCESS].namespaces, self._health.services(clock.now())
        stale_reason = self._bus.problem or self._cache.stale_reason(self._kinds)
        if namespaces is not None:  # a replica's problems can name any object
            services = [replace(each, replicas=[]) for each in services]
        return json_response(
            {
                "version": VERSION,
                "namespaces": namespaces and sorted(namespaces),
                "doubt": stale_reason,
                "services": services,
            }
        )

    async def _overview(self, request: web.Request) -> web.Response:
        access, window, survey = request[ACCESS], window_of(request), self._survey
        standings = [each for each in survey.standings if access.allows(each.namespace)]
        counts = [each for each in survey.counts if access.allows(each.namespace)]
        page = window.on(standings, lambda each: f"{each.key} {each.binding}")
        since = clock.now().timestamp() - _TREND_SECONDS
        trends = {str(each.key): survey.history.points((SLA, each.key), "observed", since) for each in page.items}
        return json_response(
            {
                "totals": overview.totals_of(standings),
                "slas": page,
                "trends": {key: thinned(each, _TREND_SECONDS / _TREND_POINTS) for key, each in trends.items()},
                "ihpas": window.on(counts, lambda each: f"{each.key} {each.provider}") if counts else None,
            }
        )

    async def _sla(self, request: web.Request) -> web.Response:
        sla = self._named(request, SLA)
        key, placed = sla.key, self._survey.by_sla.placed(sla.key)
        standing = overview.standing_of(self._cache, sla, [entry for _, entry in placed])
        page = window_of(request).on(pods_of(placed), lambda each: f"{each.name} {each.node} {each.binding}")
        return json_response({"sla": standing, "pods": page} | await self._past(request, SLA, key, standing.workloads))

    async def _ihpa(self, request: web.Request) -> web.Response:
        count = autoscalers.count_of(self._cache, self._named(request, IHPA))
        return json_response({"ihpa": count} | await self._past(request, IHPA, count.key, [count.workload]))

    async def _past(self, request: web.Request, kind: Kind[Any], key: Key, workloads: list[str]) -> dict[str, object]:
        now = clock.now().timestamp()
        return {
            "chart": await self._charts.of(kind, key, now - span_of(request, "15m"), now),
            "forecast": autoscalers.forecast(self._cache, key.namespace, workloads),
        }

    async def _nodes(self, request: web.Request) -> web.Response:
        return json_response(self._holdings.summary(request[ACCESS], window_of(request)))

    async def _node(self, request: web.Request) -> web.Response:
        return json_response(self._holdings.detail(self._named(request, NODE), request[ACCESS], window_of(request)))

    async def _all_fleets(self, request: web.Request) -> web.Response:
        return json_response(self._fleets.summary(request[ACCESS], window_of(request)))

    async def _fleet(self, request: web.Request) -> web.Response:
        return json_response(self._fleets.detail(self._named(request, GAME_SERVER_SET), window_of(request)))

    async def _decisions(self, request: web.Request) -> web.Response:
        """Any kind will do, since a workload can be of any. One that is gone still has its story."""
        written, key, access = request.match_info["kind"], _key(request), request[ACCESS]
        kind, since = finder.KINDS.get(written.lower()), clock.now() - timedelta(seconds=span_of(request, "1d"))
        about = Reference(kind.name if kind else written, *key)
        stored = await story_of(self._bus, about) if self._sees(access, kind, key) else []
        if not (decisions := [each for each in stored if access.allows(each.about.namespace)]):
            if kind is None:
                raise RefusalError(404, f"the journal has nothing on {about}")
            self._named(request, kind)
        headline = cached_headline(self._cache, ROLE.caches, about, decisions)
        return json_response(story.told(headline, decisions, since))

    async def _search(self, request: web.Request) -> web.Response:
        known = list(finder.everything(self._cache, partial(self._sees, request[ACCESS])))
        page = window_of(request).on(known, lambda each: f"{each.kind}/{each.namespace}/{each.name}")
        return json_response({"found": page, "near": [] if page.total else finder.near(words_of(request), known)})

    def _sees(self, access: Access, kind: Kind[Any] | None, key: Key) -> bool:
        return self._holdings.sees(access, key.name) if kind is NODE else access.allows(key.namespace)

    def _named(self, request: web.Request, kind: Kind[T]) -> T:
        """What the caller may not see does not exist."""
        key = _key(request)
        if self._sees(request[ACCESS], kind, key) and (found := self._cache[kind].get(key)):
            return found
        if stale_reason := self._cache.stale_reason([kind]):
            raise UnavailableError(stale_reason)
        raise RefusalError(404, f"there is no {kind.name} {key}")


def _key(request: web.Request) -> Key:
    for part, text in request.match_info.items():
        if len(text) > NAME_LIMIT:
            raise InputError(part, f"it is longer than {NAME_LIMIT} characters")
    return Key(request.match_info.get("namespace", ""), request.match_info["name"])
