"""One connection to NATS, which outlives any outage and speaks in typed messages."""

import asyncio
import ssl
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

import msgspec
import nats.errors
import nats.js.errors
from nats.aio.client import Client, Credentials
from nats.js.api import Header, RawStreamMsg
from nats.micro.request import ERROR_CODE_HEADER
from opentelemetry import propagate

from trimtab.errors import InputError, UnavailableError
from trimtab.messages.call import A, Call, Failure, Q
from trimtab.messages.subject import MESSAGE_LIMIT, M, Stream, Subject, escape

_WRONG_LAST_SEQUENCE = (10071, 10164)  # since 2.11, a replicated stream gives the second while a rival is in flight
_NO_MESSAGE = 10037
_NO_STREAM = 10059


class SupersededError(Exception):
    """Someone else wrote the subject since we read it."""


class TooLargeError(ValueError):
    """A message is over the limit. It was not sent, since the server would close the connection."""


@dataclass(frozen=True, kw_only=True)
class BusSettings:
    nats_url: str = "nats://127.0.0.1:4222"
    """NATS servers, separated by commas."""
    nats_user: str | None = None
    """User name on the bus."""
    nats_password_file: Path | None = None
    """File that holds the user's password."""
    nats_credentials_file: Path | None = None
    """A NATS .creds file, in place of user and password."""
    nats_ca_file: Path | None = None
    """Certificates to trust. Turns on TLS."""
    nats_cert_file: Path | None = None
    """Client certificate for mutual TLS."""
    nats_key_file: Path | None = None
    """Its private key."""

    @property
    def servers(self) -> list[str]:
        return [url.strip() if "://" in url else f"nats://{url.strip()}" for url in self.nats_url.split(",")]

    def address(self) -> str:
        """The servers without any password, for messages."""
        try:
            parts = [urlsplit(server) for server in self.servers]
            if all(part.hostname and part.scheme in ("nats", "tls") for part in parts):
                return ",".join(f"{part.hostname}:{part.port or 4222}" for part in parts)
        except ValueError:
            pass
        raise InputError("--nats-url", "not a NATS address", "write it as nats://HOST:PORT")

    def tls(self) -> ssl.SSLContext | None:
        if not (self.nats_ca_file or self.nats_cert_file):
            return None
        context = ssl.create_default_context(cafile=self.nats_ca_file)
        if self.nats_cert_file:
            context.load_cert_chain(self.nats_cert_file, self.nats_key_file)
        return context

    def password(self) -> str | None:
        return self.nats_password_file.read_text().strip() if self.nats_password_file else None

    def credentials(self) -> Credentials | None:
        if self.nats_credentials_file:
            self.nats_credentials_file.read_bytes()  # the client would take a missing file for an outage
            return str(self.nats_credentials_file)
        return None


class Bus:
    def __init__(self, settings: BusSettings, client_name: str) -> None:
        self.address = settings.address()
        self._settings = settings
        self._client_name = client_name
        self.client = Client()
        self._cause = ""  # of the present outage
        self._denied = ""
        self._refused_subscriptions: set[str] = set()  # in the server's words
        self._reconnect_listeners: list[Callable[[], None]] = []
        self.closed = asyncio.Event()
        self.jetstream = self.client.jetstream(timeout=3)

    @property
    def problem(self) -> str:
        """Why the bus cannot be used now; empty if it can."""
        return (
            "" if self.client.is_connected else f"cannot use NATS at {self.address}: {self._cause or 'not connected'}"
        )

    async def connect(self) -> None:
        """Keep trying until connected. The client then reconnects by itself."""
        settings = self._settings
        try:
            tls, password, credentials = settings.tls(), settings.password(), settings.credentials()
        except OSError as error:
            raise InputError("NATS credentials", str(error), "check the --nats-*-file settings") from error
        attempts = self.client.connect(
            settings.servers,
            name=self._client_name,
            user=settings.nats_user,
            # Read at each reconnect, so that a rotated Secret needs no restart.
            password=None if password is None else lambda: settings.password() or "",
            user_credentials=credentials,
            tls=tls,
            # Replies go to a subject that only this client's user may read.
            inbox_prefix=inbox_prefix(settings.nats_user or self._client_name),
            max_reconnect_attempts=-1,
            reconnect_time_wait=0.5,  # type: ignore[arg-type]
            ping_interval=5,
            error_cb=self._on_error,
            reconnected_cb=self._on_reconnected,
            closed_cb=self._on_closed,
        )
        await _insisting_on_cancellation(attempts)
        self._cause = ""

    def on_reconnect(self, listener: Callable[[], None]) -> None:
        self._reconnect_listeners.append(listener)

    async def close(self) -> None:
        with suppress(nats.errors.Error, OSError):
            await self.client.close()

    async def publish(self, subject: Subject[M], values: tuple[str, ...], message: M, after: int | None = None) -> int:
        """Store a message and return its sequence. With `after`, only if that is still the subject's last."""
        payload = encoded(message)
        headers: dict[str, str] = {}
        propagate.inject(headers)
        if after is not None:
            headers[Header.EXPECTED_LAST_SUBJECT_SEQUENCE] = str(after)
        with self.errors_explained():
            ack = await self.jetstream.publish(subject.name(*values), payload, headers=headers or None)
        return ack.seq

    async def send(self, subject: Subject[M], values: tuple[str, ...], message: M) -> None:
        """Publish without waiting to hear that it was stored."""
        with self.errors_explained():
            await self.client.publish(subject.name(*values), encoded(message))

    async def ask(self, call: Call[Q, A], request: Q, timeout: float) -> A:
        """Raises InputError if the request is refused as wrong, and UnavailableError for any other failure."""
        headers: dict[str, str] = {}
        propagate.inject(headers)
        with self.errors_explained():
            try:
                reply = await self.client.request(call.subject, encoded(request), timeout, headers=headers or None)
            except nats.errors.NoRespondersError:
                raise UnavailableError(f"no {call.service} is listening on NATS at {self.address}") from None
        try:
            if (code := (reply.headers or {}).get(ERROR_CODE_HEADER)) is None:
                return msgspec.json.decode(reply.data, type=call.reply)
            message = msgspec.json.decode(reply.data, type=Failure).message
        except msgspec.DecodeError as error:
            raise UnavailableError(f"the {call.service}'s reply cannot be read: {error}") from error
        raise InputError(call.name, message) if code == "400" else UnavailableError(message)

    async def last(self, subject: Subject[M], values: tuple[str, ...]) -> tuple[M | None, int]:
        """The stored message and its sequence, from the stream's leader. A malformed one reads as None."""
        if (stored := await self.last_stored(subject.stream, subject.name(*values))) is None:
            return None, 0
        try:
            return subject.decode(stored.data or b""), stored.seq or 0
        except (msgspec.DecodeError, UnicodeDecodeError):
            return None, stored.seq or 0

    async def last_stored(self, stream: Stream, name: str) -> RawStreamMsg | None:
        with self.errors_explained():
            try:
                return await self.jetstream.get_last_msg(stream.name, name)
            except nats.js.errors.NotFoundError as error:
                if error.err_code != _NO_MESSAGE:
                    raise
                return None

    def check_subscriptions(self, subject: Subject[M]) -> None:
        """Raises if the server has refused one. It has said so by the time that it answers a later request."""
        refusals = {text for text in self._refused_subscriptions if f"{subject.name()}." in text}
        self._refused_subscriptions -= refusals
        if refusals:
            raise UnavailableError(
                f"cannot use NATS at {self.address}: no permission to subscribe to {subject.pattern}"
            )

    @contextmanager
    def errors_explained(self) -> Iterator[None]:
        """Turn the client's many exceptions into our two."""
        if self.problem:
            # Sent now, a message would wait in the client's buffer and arrive when it is no longer true.
            raise UnavailableError(self.problem)
        try:
            with _cancellable():
                yield
        except (nats.errors.Error, OSError) as error:
            code = getattr(error, "err_code", None)
            if code in _WRONG_LAST_SEQUENCE:
                raise SupersededError from error
            if code == _NO_STREAM or isinstance(error, nats.js.errors.NoStreamResponseError):
                cause = "its streams are not there yet; the watcher creates them"
            elif isinstance(error, TimeoutError):
                cause, self._denied = self._denied or "no answer", ""
            elif isinstance(error, nats.js.errors.ServiceUnavailableError):
                cause = "JetStream is off or has no leader"
            else:
                cause = str(error)
            raise UnavailableError(self.problem or f"cannot use NATS at {self.address}: {cause}") from error

    async def _on_error(self, error: Exception) -> None:
        text = str(error).removeprefix("nats: ").strip("'") or "no answer"
        if "permissions violation" in text.lower():
            self._denied = text  # the request itself only times out
            if "for subscription" in text.lower():
                self._refused_subscriptions.add(text)
        elif "authorization violation" in text.lower():
            self._cause = "it refuses our credentials"
        elif not self._cause and not self.client.is_connected:
            # Each server and each attempt fails in its own words. The first says enough.
            self._cause = "connection refused" if isinstance(error, ConnectionRefusedError) else text

    async def _on_reconnected(self) -> None:
        self._cause = ""
        for listener in self._reconnect_listeners:
            listener()

    async def _on_closed(self) -> None:
        self.closed.set()


@contextmanager
def _cancellable() -> Iterator[None]:
    """The client swallows a cancellation that comes with a reply, and a loop that we meant to end would go on."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    finally:
        if task.cancelling() > before:
            raise asyncio.CancelledError


async def _insisting_on_cancellation(attempts: Coroutine[None, None, None]) -> None:
    """The client also swallows one that comes as an attempt to connect fails, and would then try for ever."""
    task = asyncio.create_task(attempts)
    try:
        await asyncio.shield(task)
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=0.1)


def encoded(message: object) -> bytes:
    payload = msgspec.json.encode(message)
    if len(payload) > MESSAGE_LIMIT:
        raise TooLargeError(f"{len(payload)} bytes is over the bus's limit of {MESSAGE_LIMIT}")
    return payload


def inbox_prefix(user: str) -> str:
    return f"_INBOX.{escape(user)}"
