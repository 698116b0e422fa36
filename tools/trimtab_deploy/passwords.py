"""The bus users' passwords: made once, and then found again in a folder or in a Secret."""

import base64
import secrets
from collections.abc import Sequence
from pathlib import Path

import msgspec

from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Object
from trimtab.api.schema import Json
from trimtab.kube.client import Kube, ignoring
from trimtab_deploy.bus_access import USERS, VIEWER_USER

API_TOKEN = "token"  # made in a folder too, for the HTTP APIs under Compose


class Secret(Object, frozen=True):
    data: dict[str, bytes] = {}


SECRET = Kind("Secret", "v1", "secrets", Secret)
_ACCOUNT = Kind("ServiceAccount", "v1", "serviceaccounts", Object)


def _new() -> str:
    return secrets.token_hex(24)


def in_folder(folder: Path) -> dict[str, str]:
    folder.mkdir(parents=True, exist_ok=True)
    for name in (*USERS, API_TOKEN):
        path = folder / name
        if not path.exists():
            path.touch(mode=0o600)
        if not path.read_bytes().strip():  # a run that was cut short leaves an empty one, which is no password
            path.write_text(_new())
    return {name: (folder / name).read_text().strip() for name in USERS}


async def in_secret(kube: Kube, key: Key) -> dict[str, str]:
    """The viewer's is in a Secret of its own, so that it can be handed out without the others."""
    others = await _kept_in(kube, key, [name for name in USERS if name != VIEWER_USER], account=key)
    return others | await _kept_in(kube, viewer_secret(key), [VIEWER_USER], account=key)


def viewer_secret(key: Key) -> Key:
    return Key(key.namespace, f"{key.name}-{VIEWER_USER}")


async def _kept_in(kube: Kube, key: Key, users: Sequence[str], account: Key) -> dict[str, str]:
    """Servers that start together agree, since only one write of each version succeeds.

    A new Secret is owned by the ServiceAccount, if there is one, so that it goes with an uninstall.
    """
    while True:
        secret = await kube.get(SECRET, key)
        missing = {
            name: base64.b64encode(_new().encode()).decode() for name in users if not (secret and name in secret.data)
        }
        if secret and not missing:
            return {name: secret.data[name].decode().strip() for name in users}
        with ignoring(409):
            if secret:
                version = {"resourceVersion": secret.metadata.resource_version}
                await kube.patch(SECRET, key, {"metadata": version, "data": missing})
            else:
                metadata: Json = {"name": key.name}
                if owner := await kube.get(_ACCOUNT, account):
                    metadata["ownerReferences"] = [msgspec.to_builtins(_ACCOUNT.reference(owner))]
                await kube.create(SECRET, key.namespace, {"metadata": metadata, "data": missing})
