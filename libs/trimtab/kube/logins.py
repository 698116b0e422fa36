"""The ways in which a user proves who it is. Each gives the credential for the next request."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import NamedTuple, Protocol

from trimtab.errors import UnavailableError
from trimtab.kube.kubeconfig import AuthProvider
from trimtab.tls import KeyPair

_MARGIN = 10  # seconds before its end at which a credential is renewed


class Credential(NamedTuple):
    authorization: str = ""  # the header's value
    pair: KeyPair | None = None
    lifetime: float = math.inf  # seconds


class Login(Protocol):
    async def credential(self) -> Credential:
        """Raises UnavailableError."""

    def refused(self, credential: Credential) -> None:
        """The server has answered it with 401."""


def bearer(token: str) -> str:
    """Raises ValueError."""
    if not token.strip().isprintable():
        raise ValueError("the token has a line break or a control character")
    return f"Bearer {token.strip()}" if token.strip() else ""


class Fixed:
    def __init__(self, authorization: str = "") -> None:
        self._credential = Credential(authorization)

    async def credential(self) -> Credential:
        return self._credential

    def refused(self, credential: Credential) -> None:
        """There is no other."""


class TokenFile:
    """It is read for every request. While it is missing or empty, as in a rotation, the last token serves."""

    def __init__(self, path: str, first: str = "") -> None:
        self._path, self._last = Path(path), bearer(first)

    async def credential(self) -> Credential:
        cause = "it is empty"
        try:
            self._last = bearer(self._path.read_text()) or self._last
        except (OSError, ValueError) as error:
            cause = getattr(error, "strerror", None) or str(error)
        if not self._last:
            raise UnavailableError(f"cannot read a token from {self._path}: {cause}")
        return Credential(self._last)

    def refused(self, credential: Credential) -> None:
        """The next request reads the file anyway."""


class Renewed:
    """Keeps a credential until it is about to end, or is refused. All requests that wait share one renewal."""

    def __init__(self, fetch: Callable[[], Awaitable[Credential]]) -> None:
        self._fetch = fetch
        self._credential, self._renew_at = Credential(), -math.inf
        self._failure: UnavailableError | None = None
        self._attempts = 0
        self._renewing = asyncio.Lock()

    async def credential(self) -> Credential:
        if time.time() < self._renew_at:  # a monotonic clock would stand still while a laptop sleeps
            return self._credential
        attempts = self._attempts
        async with self._renewing:
            if attempts == self._attempts:
                await self._renew()
        if self._failure:
            raise UnavailableError(str(self._failure))
        return self._credential

    def refused(self, credential: Credential) -> None:
        if credential is self._credential:
            self._renew_at = -math.inf

    async def _renew(self) -> None:
        try:
            self._credential, self._failure = await self._fetch(), None
            lifetime = self._credential.lifetime
            self._renew_at = time.time() + max(lifetime - _MARGIN, lifetime / 2, 1)
        except UnavailableError as error:
            self._failure = error
        self._attempts += 1


def of_auth_provider(provider: AuthProvider) -> Login:
    """The client library refreshes these tokens. It takes 0.4 s and 38 MB to import, which others are spared."""
    from kubernetes_asyncio.client import Configuration
    from kubernetes_asyncio.config.kube_config import KubeConfigLoader

    if provider.name not in ("oidc", "gcp"):
        raise ValueError(f"the auth-provider {provider.name!r} is not supported; use an exec plugin")
    kubeconfig = {
        "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        "clusters": [{"name": "only", "cluster": {"server": ""}}],
        "users": [{"name": "only", "user": {"auth-provider": {"name": provider.name, "config": provider.config}}}],
    }
    loader = KubeConfigLoader(kubeconfig, "only")

    async def fetch() -> Credential:
        try:
            await loader.load_and_set(Configuration())
        except Exception as error:  # its exceptions share no base class
            raise UnavailableError(f"the auth-provider {provider.name} gave no token: {error}") from error
        return Credential(loader.token, lifetime=60)  # the library asks the issuer only near the token's real end

    return Renewed(fetch)
