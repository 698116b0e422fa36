"""Tells which pod a sidecar is in. Its token is bound to that pod, and is good for nothing but this."""

import asyncio
import hashlib
import time
from typing import NamedTuple

import msgspec

from trimtab.api.game.kinds import TOKEN_REVIEW
from trimtab.api.game.sdk import AUDIENCE
from trimtab.api.meta import Key, Model
from trimtab.kube.client import Kube

_TRUSTED_SECONDS = 600
_REVIEWS_AT_ONCE = 16
_ACCOUNT = "system:serviceaccount:"
_POD_NAME, _POD_UID = "authentication.kubernetes.io/pod-name", "authentication.kubernetes.io/pod-uid"


class Caller(NamedTuple):
    key: Key
    pod_uid: str


class _User(Model, frozen=True):
    username: str = ""
    extra: dict[str, tuple[str, ...]] = {}


class _Status(Model, frozen=True):
    authenticated: bool = False
    audiences: tuple[str, ...] = ()
    user: _User = _User()


class _Review(Model, frozen=True):
    status: _Status = _Status()


class Callers:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)
        self._known: dict[bytes, tuple[float, Caller]] = {}  # by the token's digest, oldest first

    async def identify(self, token: str) -> Caller | None:
        while self._known and next(iter(self._known.values()))[0] < time.monotonic():
            del self._known[next(iter(self._known))]
        digest = hashlib.sha256(token.encode()).digest()
        if digest not in self._known:
            async with self._turns:
                caller = await self._review(token)
            if caller is None:
                return None
            self._known[digest] = time.monotonic() + _TRUSTED_SECONDS, caller
        return self._known[digest][1]

    async def _review(self, token: str) -> Caller | None:
        spec = {"token": token, "audiences": [AUDIENCE]}
        body = {"apiVersion": TOKEN_REVIEW.api_version, "kind": TOKEN_REVIEW.name, "spec": spec}
        status = msgspec.json.decode(await self._kube.request("POST", TOKEN_REVIEW.path(), body), type=_Review).status
        user = status.user
        if not (status.authenticated and AUDIENCE in status.audiences and user.username.startswith(_ACCOUNT)):
            return None
        namespace = user.username.removeprefix(_ACCOUNT).partition(":")[0]
        match user.extra.get(_POD_NAME), user.extra.get(_POD_UID):
            case (str(name),), (str(uid),):
                return Caller(Key(namespace, name), uid)
        return None
