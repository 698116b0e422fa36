"""Virtual nodes run no containers. This does a kubelet's part for one: the sidecar that serves the Agones SDK."""

from pathlib import Path

import msgspec

from trimtab.api.game.sdk import AUDIENCE
from trimtab.api.kinds import POD, Kind
from trimtab.api.meta import Key, Object
from trimtab.errors import InputError
from trimtab.kube.client import Kube, ignoring
from trimtab_gameserver.sdk import sidecar

_ACCOUNT = Kind("ServiceAccount", "v1", "serviceaccounts", Object)
_TOKEN_SECONDS = 7 * 86400  # nothing renews it


async def sidecar_arguments(kube: Kube, key: Key, folder: Path) -> list[str]:
    """The arguments of `trimtab` that the pod gives its sidecar, with a token that is written into the folder."""
    pod = None
    with ignoring(404):
        pod = msgspec.json.decode(await kube.request("GET", POD.path(*key)))
    if pod is None:
        raise InputError(str(key), "there is no such pod", "name a server, such as lobby-0")
    container = next((each for each in pod["spec"].get("initContainers", []) if each["name"] == sidecar.NAME), None)
    if container is None:
        raise InputError(str(key), "the pod has no sidecar for the SDK", "give its set an sdkServer")

    bound = {"apiVersion": "v1", "kind": POD.name, "name": key.name, "uid": pod["metadata"]["uid"]}
    request = {"spec": {"audiences": [AUDIENCE], "boundObjectRef": bound, "expirationSeconds": _TOKEN_SECONDS}}
    path = _ACCOUNT.path(key.namespace, pod["spec"]["serviceAccountName"], "token")
    token_file = folder / f"sdk-{bound['uid']}.token"
    token_file.touch(mode=0o600)
    token_file.write_text(msgspec.json.decode(await kube.request("POST", path, request))["status"]["token"])
    given = [each for each in container["args"] if not each.startswith("--token-file=")]
    return [*given, f"--token-file={token_file}"]
