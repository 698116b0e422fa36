"""Receives spans over OTLP/HTTP."""

from contextlib import AsyncExitStack
from typing import NamedTuple

from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from trimtab.runtime.health import serving


class Span(NamedTuple):
    service: str
    name: str
    trace_id: bytes
    parent: bytes
    attributes: dict
    events: list
    started: float
    ended: float


def _attributes(pairs):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in pairs}


class Collector(AsyncExitStack):
    async def __aenter__(self):
        self.spans = {}
        app = web.Application(client_max_size=2**26)
        app.router.add_post("/v1/traces", self._receive)
        self.url = f"http://127.0.0.1:{await self.enter_async_context(serving(app, '127.0.0.1', 0))}"
        return self

    def ancestry(self, span):
        return [*self.ancestry(self.spans[span.parent]), span] if span.parent in self.spans else [span]

    async def _receive(self, request):
        for batch in ExportTraceServiceRequest.FromString(await request.read()).resource_spans:
            service = _attributes(batch.resource.attributes)["service.name"]
            for span in (span for scope in batch.scope_spans for span in scope.spans):
                events = [_attributes(event.attributes) for event in span.events]
                self.spans[span.span_id] = Span(
                    service,
                    span.name,
                    span.trace_id,
                    span.parent_span_id,
                    _attributes(span.attributes),
                    events,
                    span.start_time_unix_nano / 1e9,
                    span.end_time_unix_nano / 1e9,
                )
        return web.Response()
