"""Queries against a Prometheus, with the administrator's credentials."""

import base64
import ssl
from pathlib import Path
from string import Template
from typing import Generic, TypeVar

import aiohttp
import msgspec

from trimtab.api.meta import Model
from trimtab.errors import InputError
from trimtab.metrics.completeness import Completeness
from trimtab.metrics.config import PrometheusConfig
from trimtab.metrics.promql import Series
from trimtab.metrics.source import SourceError

_REPLY_LIMIT = 32 * 1024 * 1024
# Thanos and VictoriaMetrics otherwise answer from whichever of their stores are up.
_WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1"}

T = TypeVar("T")


class RefusedQueryError(SourceError):
    """The server is well, and the query is at fault."""


class _Data(Model, Generic[T], frozen=True):
    result: list[T]


class _Reply(Completeness, Generic[T], frozen=True):
    data: _Data[T] | None = None
    status: str = ""
    error: str = ""


def query_session() -> aiohttp.ClientSession:
    # With no limit on connections, queries that hang cannot use up the pool.
    connector = aiohttp.TCPConnector(limit=0)
    return aiohttp.ClientSession(connector=connector, auto_decompress=False, skip_auto_headers=["Accept-Encoding"])


class Prometheus:
    def __init__(self, config: PrometheusConfig, session: aiohttp.ClientSession) -> None:
        self._config, self._session = config, session
        self._name, self._options = f"Prometheus at {config.url}", _WHOLE_ANSWERS
        try:
            self._tls = ssl.create_default_context(cafile=config.ca_file or None)
            if config.cert_file:
                self._tls.load_cert_chain(config.cert_file, config.key_file or None)
            self._headers("")
        except (OSError, ValueError) as error:
            raise InputError("prometheus", f"its credentials cannot be loaded ({error})") from error

    async def query(self, promql: str, namespace: str, at: float | None = None) -> list[Series]:
        when = {} if at is None else {"time": f"{at:.3f}"}
        return await self.call("query", {"query": promql} | when, namespace, Series)

    async def call(self, endpoint: str, form: dict[str, str], namespace: str, result: type[T]) -> list[T]:
        """Raises SourceError, also for an answer that may be partial: a sum that came out low would shrink things."""
        try:
            status, body = await self._post(endpoint, form | self._options, namespace)
            if status == 400 and b"partial_response" in body:  # Google's refuses a parameter that it does not know
                status, body = await self._post(endpoint, form, namespace)
                if status == 200:
                    self._options = {}
            reply = msgspec.json.decode(body, type=_Reply[result])  # type: ignore[valid-type]
        except (aiohttp.ClientError, OSError) as error:
            raise SourceError(f"cannot reach {self._name}: {getattr(error, 'strerror', None) or error}") from error
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            raise SourceError(f"{self._name} gave a malformed reply: {error}") from error
        if reply.data is None or reply.status == "error":
            raise RefusedQueryError(f"{self._name} refused the query: {reply.error[:200]}")
        if reply.gap:
            raise SourceError(f"{self._name} gave a partial answer: {reply.gap[:200]}")
        return reply.data.result

    async def _post(self, endpoint: str, form: dict[str, str], namespace: str) -> tuple[int, bytes]:
        async with self._session.post(
            f"{self._config.url.rstrip('/')}/api/v1/{endpoint}",
            data=form,
            headers=self._headers(namespace),
            ssl=self._tls,
            allow_redirects=False,
        ) as response:
            if response.status not in (200, 400, 422):
                raise SourceError(f"{self._name} answered {response.status}")
            return response.status, await _bounded_body(response, _REPLY_LIMIT)

    def _headers(self, namespace: str) -> dict[str, str]:
        """Secrets are read each time, so that they can be rotated."""
        config = self._config
        headers = {name: Template(value).safe_substitute(namespace=namespace) for name, value in config.headers.items()}
        if config.bearer_token_file:
            headers["Authorization"] = f"Bearer {Path(config.bearer_token_file).read_text().strip()}"
        if auth := config.basic_auth:
            secret = f"{auth.username}:{Path(auth.password_file).read_text().strip()}"
            headers["Authorization"] = f"Basic {base64.b64encode(secret.encode()).decode()}"
        return headers


async def _bounded_body(response: aiohttp.ClientResponse, limit: int) -> bytes:
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > limit:
            raise SourceError(f"the reply is larger than {limit // 1024} KiB")
    return bytes(body)
