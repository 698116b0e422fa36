"""A thin typed client for the API server.

The client library's generated models are a hundred times slower to decode than our trimmed types,
so requests go straight through aiohttp.
"""

import sys
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager, contextmanager, suppress
from functools import lru_cache
from typing import Any, NamedTuple

import aiohttp
import msgspec
from msgspec import Raw

from trimtab.api.kinds import POD, Kind, T
from trimtab.api.meta import Key, Model
from trimtab.api.nesting import cut_deep_values
from trimtab.api.pod import Pod
from trimtab.api.reading import UnreadableError, read, resources_of
from trimtab.errors import UnavailableError
from trimtab.gate import Gate
from trimtab.kube.credentials import load_configuration
from trimtab.kube.settings import KubeSettings

_TIMEOUT = aiohttp.ClientTimeout(total=30, sock_connect=5)
_PAGE = 500
_READ_BUFFER = 2**21
# More at once would only queue in the API server, each on a new TLS connection. One that hangs soon stops counting.
_AT_ONCE, _PATIENCE = 16, 1

Query = Mapping[str, str | int]


class ApiError(UnavailableError):
    """The API server answered, and refused."""

    def __init__(self, code: int, message: str, retry_after: float = 0) -> None:
        super().__init__(f"the API server answered {code}: {message}")
        self.code, self.message, self.retry_after = code, message, retry_after


class Status(Model, frozen=True):
    code: int = 0
    message: str = ""


class _ListMeta(Model, frozen=True):
    resource_version: str = ""
    continue_: str = ""


class _Page(Model, frozen=True):
    metadata: _ListMeta
    items: list[Raw] | None = None


class WatchEvent(Model, frozen=True):
    type: str
    object: Raw


class Batch(NamedTuple):
    events: Sequence[WatchEvent]
    backed_up: bool  # it filled the buffer, so the server has had to hold others back


class Kube:
    def __init__(self, settings: KubeSettings, field_manager: str) -> None:
        self._settings = settings
        self._field_manager = field_manager
        self._reads = Gate(_AT_ONCE, _PATIENCE)
        self._writes: dict[object, float] = {}  # when each one in flight began
        self._retry_listeners: list[Callable[[float], None]] = []
        self.on_unreadable: Callable[[UnreadableError], None] = _warn

    async def __aenter__(self) -> "Kube":
        self._configuration = await load_configuration(self._settings)
        # No limit, so that long watches cannot starve other calls. The gate and write budgets bound those.
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0), read_bufsize=_READ_BUFFER)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        query: Query | None = None,
        content_type: str = "application/json",
    ) -> bytes:
        place = self._reads.place() if method == "GET" else self._writing(path)
        async with place, self._open(method, path, query or {}, _TIMEOUT, body, content_type) as response:
            return cut_deep_values(await response.read())

    async def proxied(self, path: str, accept: str, limit: int, seconds: float) -> bytes:
        """What a pod answers through the API server's proxy. Empty unless that is a 200 of at most `limit` bytes."""
        timeout, body = aiohttp.ClientTimeout(total=seconds), bytearray()
        async with (
            self._connection(("Accept", accept)) as connection,
            self._session.get(self.host + path, timeout=timeout, allow_redirects=False, **connection) as response,
        ):
            if response.status != 200:
                return b""
            async for chunk in response.content.iter_any():
                body += chunk
                if len(body) > limit:
                    return b""
        return bytes(body)

    async def get(self, kind: Kind[T], key: Key) -> T | None:
        """Raises UnreadableError, as do the writes if their reply cannot be read."""
        with ignoring(404):
            return read(kind, await self.request("GET", kind.path(*key)))
        return None

    async def list(self, kind: Kind[T], namespace: str = "", selector: str = "") -> list[T]:
        """Those that can be read. `on_unreadable` hears of the others."""
        pages = self.pages(kind, namespace, selector)
        return [item async for items, _ in pages for raw in items if (item := self._readable(kind, raw))]

    async def pods_on(self, node: str, namespace: str = "") -> Sequence[Pod]:
        """From the API server's own cache, which has them by node. A consistent list may read every pod from etcd.

        One that cannot be read still takes room, so it comes with its resources alone.
        """
        query = {"fieldSelector": f"spec.nodeName={node}", "resourceVersion": "0"}
        page = msgspec.json.decode(await self.request("GET", POD.path(namespace), query=query), type=_Page)
        return [self._readable(POD, raw) or resources_of(raw) for raw in page.items or ()]

    async def pages(
        self, kind: Kind[T], namespace: str = "", selector: str = ""
    ) -> AsyncIterator[tuple[tuple[Raw, ...], str]]:
        """One consistent list, a page at a time, each with the version to watch from."""
        query: dict[str, str | int] = {"limit": _PAGE, "labelSelector": selector, "fieldSelector": kind.field_selector}
        while True:
            page = msgspec.json.decode(await self.request("GET", kind.path(namespace), query=query), type=_Page)
            yield tuple(page.items or ()), page.metadata.resource_version
            if not page.metadata.continue_:
                return
            query["continue"] = page.metadata.continue_

    async def watch(
        self, kind: Kind[T], namespace: str, version: str, seconds: int
    ) -> AsyncGenerator[WatchEvent, None]:
        """Changes after `version`. It ends cleanly after `seconds`, or when the server drops a slow reader."""
        async with aclosing(self.watch_in_batches(kind, namespace, version, seconds)) as batches:
            async for batch in batches:
                for event in batch.events:
                    yield event

    async def watch_in_batches(
        self, kind: Kind[T], namespace: str, version: str, seconds: int
    ) -> AsyncGenerator[Batch, None]:
        """As many changes at a time as have arrived, so that a reader that is behind can catch up."""
        query: Query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "fieldSelector": kind.field_selector,
            "timeoutSeconds": seconds,
        }
        timeout = aiohttp.ClientTimeout(sock_connect=5, sock_read=seconds + 5)
        async with self._open("GET", kind.path(namespace), query, timeout) as response:
            rest, (_, buffer_size) = b"", response.content.get_read_buffer_limits()
            async for chunk in response.content.iter_any():  # readline() fails on large objects
                *lines, rest = (rest + chunk).split(b"\n")
                events = [msgspec.json.decode(cut_deep_values(line), type=WatchEvent) for line in lines]
                if failure := next((event for event in events if event.type == "ERROR"), None):
                    status = msgspec.json.decode(failure.object, type=Status)
                    raise ApiError(status.code, status.message)
                if events:
                    yield Batch(events, len(chunk) >= buffer_size)

    async def create(self, kind: Kind[T], namespace: str, body: Mapping[str, Any]) -> T:
        manifest = {"apiVersion": kind.api_version, "kind": kind.name, **body}
        query = {"fieldManager": self._field_manager}
        reply = await self.request("POST", kind.path(namespace), manifest, query=query)
        return read(kind, reply)

    async def patch(self, kind: Kind[T], key: Key, body: object, subresource: str = "") -> T:
        """A strategic merge patch for a built-in kind, so that lists merge by name; a plain one otherwise."""
        style = "merge-patch" if "." in kind.group else "strategic-merge-patch"
        return await self._patch(kind, kind.path(*key, subresource), body, f"{style}+json", {})

    async def apply(self, kind: Kind[T], key: Key, body: Mapping[str, Any], subresource: str = "", part: str = "") -> T:
        """Server-side apply. Fields that we sent before as this `part` and leave out now are removed."""
        metadata = {"name": key.name, **body.get("metadata", {})}
        manifest = {"apiVersion": kind.api_version, "kind": kind.name, **body, "metadata": metadata}
        query = {"force": "true", "fieldManager": f"{self._field_manager}-{part}" if part else self._field_manager}
        return await self._patch(kind, kind.path(*key, subresource), manifest, "apply-patch+yaml", query)

    async def delete(self, kind: Kind[T], seen: T, *, grace_seconds: int | None = None) -> None:
        """Delete the object only if it is still as we saw it."""
        options = {"preconditions": seen.preconditions(), "gracePeriodSeconds": grace_seconds}
        with ignoring(404):
            await self.request("DELETE", kind.path(*seen.key), options)

    async def evict(self, seen: Pod) -> None:
        """The same, within the pod's disruption budget. A budget refuses with 429."""
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": seen.key.name}}
        options = {"preconditions": seen.preconditions()}
        await self.request("POST", POD.path(*seen.key, "eviction"), eviction | {"deleteOptions": options})

    @asynccontextmanager
    async def websocket(
        self, path: str, query: Sequence[tuple[str, str]], protocol: str
    ) -> AsyncIterator[aiohttp.ClientWebSocketResponse]:
        async with (
            self._connection() as connection,
            self._session.ws_connect(
                self.host + path, params=query, protocols=[protocol], max_msg_size=2**20, **connection
            ) as socket,
        ):
            yield socket

    @property
    def host(self) -> str:
        return self._configuration.host

    def spare_writes(self) -> int:
        """How many more may start now. Writes wait in their budget, where the most urgent goes first."""
        cutoff = time.monotonic() - _PATIENCE
        return _AT_ONCE - sum(began > cutoff for began in self._writes.values())

    def on_retry_after(self, listener: Callable[[float], None]) -> None:
        """It gets the seconds for which the API server has asked to be spared our writes."""
        self._retry_listeners.append(listener)

    def _readable(self, kind: Kind[T], raw: Raw) -> T | None:
        try:
            return read(kind, raw)
        except UnreadableError as error:
            self.on_unreadable(error)
            return None

    @asynccontextmanager
    async def _writing(self, path: str) -> AsyncIterator[None]:
        self._writes[write := object()] = time.monotonic()
        try:
            yield
        except ApiError as error:
            if error.retry_after and not path.endswith("/eviction"):  # a disruption budget's is about one pod
                for listener in self._retry_listeners:
                    listener(error.retry_after)
            raise
        finally:
            del self._writes[write]

    async def _patch(self, kind: Kind[T], path: str, body: object, style: str, query: Query) -> T:
        query = {"fieldManager": self._field_manager, **query}
        reply = await self.request("PATCH", path, body, query=query, content_type=f"application/{style}")
        return read(kind, reply)

    @asynccontextmanager
    async def _open(
        self,
        method: str,
        path: str,
        query: Query,
        timeout: aiohttp.ClientTimeout,
        body: object = None,
        content_type: str = "application/json",
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        data = None if body is None else msgspec.json.encode(body)
        async with (
            self._connection(("Accept", "application/json"), ("Content-Type", content_type)) as connection,
            self._session.request(
                method, self.host + path, params=query, data=data, timeout=timeout, **connection
            ) as response,
        ):
            if response.status >= 400:
                raise await _refusal(response)
            yield response

    @asynccontextmanager
    async def _connection(self, *given: tuple[str, str]) -> AsyncIterator[dict[str, Any]]:
        """The arguments of one request. Its failures become ours."""
        configuration = self._configuration
        credential = await configuration.login.credential()
        headers = [("User-Agent", self._field_manager), *given, *configuration.impersonation]
        if credential.authorization:
            headers.append(("Authorization", credential.authorization))
        try:
            with self._failures_explained():
                yield {
                    "headers": headers,
                    "proxy": configuration.proxy,
                    "ssl": configuration.tls(credential),
                    "server_hostname": configuration.server_name,
                }
        except ApiError as error:
            if error.code == 401:
                configuration.login.refused(credential)
            raise

    @contextmanager
    def _failures_explained(self) -> Iterator[None]:
        try:
            yield
        except aiohttp.WSServerHandshakeError as error:
            raise ApiError(error.status, error.message) from error
        except (aiohttp.ClientError, TimeoutError) as error:
            refused = isinstance(getattr(error, "os_error", None), ConnectionRefusedError)
            cause = "connection refused" if refused else str(error) or "no answer"
            raise UnavailableError(f"cannot reach the API server at {self.host}: {cause}") from error


def _warn(error: UnreadableError) -> None:
    """For a command. A service puts its log in this place."""
    _warn_once(ascii(str(error))[1:-1])


@lru_cache(maxsize=1024)
def _warn_once(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


async def _refusal(response: aiohttp.ClientResponse) -> ApiError:
    message = response.reason or ""
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        message = msgspec.json.decode(await response.read(), type=Status).message or message
    wait = response.headers.get("Retry-After", "")
    return ApiError(response.status, message, float(wait) if wait.isdecimal() else 0)


class ignoring:  # noqa: N801 - it reads like contextlib.suppress
    """Suppress the API server's refusals that carry one of these codes."""

    def __init__(self, *codes: int) -> None:
        self._codes = codes

    def __enter__(self) -> None:
        return None

    def __exit__(self, _type: object, error: BaseException | None, _traceback: object) -> bool:
        return isinstance(error, ApiError) and error.code in self._codes
