"""The way to an installation's bus, and the login for it."""

import ssl
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from nats.aio.client import Credentials, RawCredentials

from trimtab.api.meta import Key
from trimtab.bus.connection import BusSettings
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube
from trimtab.tls import KeyPair, client_context
from trimtab_cli.finding.port_forward import PortForward
from trimtab_deploy.bus_access import CLI_USER, VIEWER_USER
from trimtab_deploy.bus_address import Installation
from trimtab_deploy.passwords import SECRET, viewer_secret


@dataclass(frozen=True, kw_only=True)
class FoundBus(BusSettings):
    found_password: str | None = field(default=None, repr=False)
    found_credentials: str | None = field(default=None, repr=False)
    found_tls: ssl.SSLContext | None = None
    shown_address: str = ""

    def password(self) -> str | None:
        return self.found_password

    def credentials(self) -> Credentials | None:
        return RawCredentials(self.found_credentials) if self.found_credentials else None

    def tls(self) -> ssl.SSLContext | None:
        return self.found_tls

    def address(self) -> str:
        return self.shown_address or super().address()


@asynccontextmanager
async def reached(kube: Kube, installation: Installation) -> AsyncIterator[FoundBus]:
    """Raises UnavailableError."""
    async with AsyncExitStack() as stack:
        try:
            bus = await _logged_in(kube, installation)
            address = bus.address()
            if port := await _forwarded(kube, bus.servers[0], installation.key.namespace, stack):
                bus = replace(bus, nats_url=f"nats://127.0.0.1:{port}", shown_address=f"{address} in the cluster")
            bus = replace(bus, found_tls=await _tls(kube, installation, forwarded=bool(port)))
        except UnavailableError as error:
            raise UnavailableError(_explained(error, installation)) from error
        yield bus


def service_behind(host: str, namespace: str) -> Key | None:
    """The Service that a pod of this namespace would reach by this name, if it has the form of one's."""
    match host.split("."):
        case ["localhost"]:
            return None
        case [name] if ":" not in name:
            return Key(namespace, name)
        case [name, other] | [name, other, "svc", *_] | [_, name, other, "svc", *_]:
            return Key(other, name)
        case _:
            return None


async def _forwarded(kube: Kube, server: str, namespace: str, stack: AsyncExitStack) -> int | None:
    """The local port that leads to the server, if that is inside the cluster."""
    url = urlsplit(server)
    host = url.hostname or ""
    if (service := service_behind(host, namespace)) is None:
        return None
    try:
        return await stack.enter_async_context(PortForward(kube, service, url.port or 4222).listening())
    except ApiError as error:
        if host.count(".") == 1 and error.code in (403, 404):  # it may as well be a domain
            return None
        raise


async def _logged_in(kube: Kube, installation: Installation) -> FoundBus:
    bus, secret = FoundBus(nats_url=installation.data.url), Key(installation.key.namespace, installation.data.secret)
    match installation.data.auth:
        case "none":
            return bus
        case "credentials":
            (credentials,) = await _read(kube, secret, CLI_USER)
            return replace(bus, nats_user=CLI_USER, found_credentials=credentials.decode())
        case "password":
            # The Secret of your own NATS has a viewer beside it only if `trimtab bus-users` made it.
            has_viewer = await kube.get(SECRET, viewer_secret(secret)) is not None
            user, secret = (VIEWER_USER, viewer_secret(secret)) if has_viewer else (CLI_USER, secret)
            (password,) = await _read(kube, secret, user)
            return replace(bus, nats_user=user, found_password=password.decode().strip())


async def _tls(kube: Kube, installation: Installation, *, forwarded: bool) -> ssl.SSLContext | None:
    """A forwarded server's certificate is not checked, since the API server vouches for its pod.

    So a viewer need not read the Secret with the CA, which also holds the server's key.
    """
    address, namespace = installation.data, installation.key.namespace
    if not (address.tls_secret or address.client_secret or address.url.startswith("tls://")):
        return None
    authority, pair = b"", None
    if address.tls_secret and not forwarded:
        (authority,) = await _read(kube, Key(namespace, address.tls_secret), "ca.crt")
    if address.client_secret:
        pair = KeyPair(*await _read(kube, Key(namespace, address.client_secret), "tls.crt", "tls.key"))
    try:
        return client_context(authority, pair, verify=not forwarded)
    except OSError as error:
        raise UnavailableError(f"its certificates cannot be loaded ({error})") from error


async def _read(kube: Kube, key: Key, *names: str) -> list[bytes]:
    secret = await kube.get(SECRET, key)
    if secret is None or not secret.data.keys() >= set(names):
        raise UnavailableError(f"there is no Secret {key} with {' and '.join(names)}")
    return [secret.data[name] for name in names]


def _explained(error: UnavailableError, installation: Installation) -> str:
    text = f"cannot reach the bus of {installation.release}: {error}"
    if isinstance(error, ApiError) and error.code == 403:
        role = f"{installation.key.name.removesuffix('-bus')}-viewer"
        return f"{text}; ask for the Role {role} in {installation.key.namespace}"
    return text
