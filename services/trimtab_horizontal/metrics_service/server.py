"""Serves Kapacity's ProviderService.

Its jobs send no credentials, so a caller is known by its address: it must be a live pod of an algorithm job.
"""

import asyncio
import ipaddress
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any

from grpclib import GRPCError, Status
from grpclib.const import Cardinality, Handler
from grpclib.server import Stream

from trimtab.api.kinds import POD
from trimtab.api.pod import Pod
from trimtab.errors import InputError, UnavailableError
from trimtab.metrics.queries import Reading, is_about_pods, members_of
from trimtab.metrics.source import SourceError
from trimtab.runtime import clock
from trimtab.runtime.service import Service
from trimtab_horizontal.measuring import Meter
from trimtab_horizontal.metrics_service.questions import ForbiddenError, Question, question_of
from trimtab_horizontal.metrics_service.wire import MESSAGES, SERVICE
from trimtab_horizontal.portrait.job_template import PORTRAIT_LABEL

_MOST_POINTS = 500_000  # in an answer; a year of minutes is a little more
_AT_ONCE = 4
_PATIENCE = 300  # seconds
_NEWS_OF_A_POD = 20  # looks, a quarter of a second apart: a job may call before the cache has its address

Answer = Callable[[Any, Question], Awaitable[Any]]


class MetricsService:
    def __init__(self, service: Service, meter: Meter) -> None:
        self._cache, self._meter, self._scopes = service.cache, meter, set(service.settings.scopes)
        self._pods_at = service.cache[POD].index(_addresses)
        self._turns = asyncio.Semaphore(_AT_ONCE)

    def __mapping__(self) -> Mapping[str, Handler]:
        def handler(method: str, answer: Answer) -> Handler:
            types = MESSAGES[f"{method}Request"], MESSAGES[f"{method}Response"]
            return Handler(partial(self._handle, answer), Cardinality.UNARY_UNARY, *types)

        methods = {"QueryLatest": self._latest, "Query": self._history}
        return {f"/{SERVICE}/{method}": handler(method, answer) for method, answer in methods.items()}

    async def _handle(self, answer: Answer, stream: Stream[Any, Any]) -> None:
        try:
            namespace = await self._namespace_of(stream.peer.addr())
            async with asyncio.timeout(_PATIENCE):
                if (request := await stream.recv_message()) is None:
                    raise InputError("request", "it is missing")
                async with self._turns:
                    response = await answer(request, await question_of(request.query, namespace, self._meter))
        except ForbiddenError as error:
            raise GRPCError(Status.PERMISSION_DENIED, str(error)) from error
        except InputError as error:
            raise GRPCError(Status.INVALID_ARGUMENT, str(error)) from error
        except (SourceError, UnavailableError, TimeoutError) as error:
            raise GRPCError(Status.UNAVAILABLE, str(error) or f"no answer within {_PATIENCE} s") from error
        await stream.send_message(response)

    async def _namespace_of(self, peer: tuple[str, int] | None) -> str:
        address = ipaddress.ip_address(peer[0].partition("%")[0] if peer else "::")
        address = getattr(address, "ipv4_mapped", None) or address
        for _ in range(_NEWS_OF_A_POD):
            if stale_reason := self._cache.stale_reason([POD]):
                raise UnavailableError(stale_reason)
            pods = self._pods_at[str(address)]
            if (
                len(pods) == 1
                and PORTRAIT_LABEL in pods[0].metadata.labels
                and {"", pods[0].key.namespace} & self._scopes
            ):
                return pods[0].key.namespace
            await asyncio.sleep(0.25)
        raise ForbiddenError(f"{address} is not the address of an algorithm job's pod")

    async def _latest(self, _request: Any, question: Question) -> Any:
        readings = await self._meter.reader.latest(question.query, clock.now())
        if question.total and readings:
            total = sum(reading.value for reading in readings)
            readings = [Reading(total, min(reading.time for reading in readings), window=readings[0].window)]
        response = MESSAGES["QueryLatestResponse"]()
        for reading in readings:
            labels = reading.labels | ({"pod": reading.name} if reading.name and is_about_pods(question.query) else {})
            point = {"timestamp": round(reading.time.timestamp() * 1000), "value": reading.value}
            seconds, fraction = divmod(reading.window, 1)
            window = {"seconds": int(seconds), "nanos": round(fraction * 1e9)} if reading.window else None
            response.samples.add(point=point, labels=_entries(labels), window=window)
        return response

    async def _history(self, request: Any, question: Question) -> Any:
        start, end, step = (each.seconds + each.nanos / 1e9 for each in (request.start, request.end, request.step))
        if step < 1 or not 0 <= start <= end:
            raise InputError("request", "it needs a start, an end that is not before it, and a step of 1 s or more")
        too_many = InputError("request", f"the answer would have over {_MOST_POINTS} points", "use a longer step")
        if (end - start) / step * (
            1 if question.total else max(len(members_of(question.query).names), 1)
        ) > _MOST_POINTS:
            raise too_many
        if not self._meter.reader.has_history:
            raise UnavailableError("history needs a Prometheus, and the horizontal service has none")
        ranges = await self._meter.reader.history(question.query, start, end, step, total=question.total)
        if sum(len(each.times) for each in ranges) > _MOST_POINTS:
            raise too_many

        def respond() -> Any:
            response = MESSAGES["QueryResponse"]()
            for each in ranges:
                points = response.series.add(labels=_entries(each.labels)).points
                for time, value in zip(each.times.tolist(), each.values.tolist(), strict=True):
                    points.add(timestamp=round(time * 1000), value=value)
            return response

        return await asyncio.to_thread(respond)


def _addresses(pod: Pod) -> list[str]:
    """A finished pod's address may be another's by now, and a node's is many pods'."""
    return [pod.status.pod_ip] if pod.status.pod_ip and not (pod.finished or pod.spec.host_network) else []


def _entries(labels: Mapping[str, str]) -> list[dict[str, str]]:
    return [{"key": key, "value": value} for key, value in labels.items()]
