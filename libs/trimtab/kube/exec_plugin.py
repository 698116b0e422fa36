"""Runs a kubeconfig's credential plugin, by the protocol of `client.authentication.k8s.io`."""

import asyncio
import base64
import math
import os
import time
from asyncio.subprocess import DEVNULL, PIPE
from contextlib import suppress

import msgspec

from trimtab.api.meta import Model, Time
from trimtab.api.schema import Json
from trimtab.errors import UnavailableError
from trimtab.kube.kubeconfig import Cluster, Exec
from trimtab.kube.logins import Credential, bearer
from trimtab.tls import KeyPair

_LONGEST = 300  # seconds, in which a person can log in through a browser
_EXTENSION = "client.authentication.k8s.io/exec"
_STDIN, _STDERR = 0, 2


class _Status(Model, frozen=True):
    token: str | None = None
    client_certificate_data: str | None = None
    client_key_data: str | None = None
    expiration_timestamp: Time | None = None


class _Reply(Model, frozen=True):
    api_version: str
    status: _Status


async def ask(plugin: Exec, cluster: Cluster, authority: bytes) -> Credential:
    """Raises UnavailableError."""
    interactive = plugin.interactive_mode != "Never" and os.isatty(_STDIN)
    spec: Json = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(cluster, authority)
    try:
        if plugin.interactive_mode == "Always" and not interactive:
            raise ValueError("it needs a terminal, and standard input is none")
        request = {"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}
        return _credential(await _run(plugin, request, interactive=interactive), plugin.api_version)
    except FileNotFoundError:
        cause = "it is not installed" + (f". {plugin.install_hint}" if plugin.install_hint else "")
    except TimeoutError:
        cause = f"it did not end within {_LONGEST} s"
    except (OSError, ValueError) as error:
        cause = str(error)
    raise UnavailableError(f"the kubeconfig's plugin {plugin.command} gave no credential: {' '.join(cause.split())}")


def _cluster_info(cluster: Cluster, authority: bytes) -> Json:
    info = {
        "server": cluster.server,
        "tls-server-name": cluster.tls_server_name,
        "insecure-skip-tls-verify": cluster.insecure_skip_tls_verify,
        "certificate-authority-data": base64.b64encode(authority).decode(),
        "proxy-url": cluster.proxy_url,
        "disable-compression": cluster.disable_compression,
        "config": next((each.extension for each in cluster.extensions if each.name == _EXTENSION), None),
    }
    return {name: value for name, value in info.items() if value}


async def _run(plugin: Exec, request: Json, *, interactive: bool) -> bytes:
    own = {variable.name: variable.value for variable in plugin.env}
    process = await asyncio.create_subprocess_exec(
        plugin.command,
        *plugin.args,
        env=os.environ | own | {"KUBERNETES_EXEC_INFO": msgspec.json.encode(request).decode()},
        stdin=None if interactive else DEVNULL,
        stdout=PIPE,
        stderr=None if os.isatty(_STDERR) else PIPE,  # a person must see its prompts, and a log must stay JSON
    )
    try:
        async with asyncio.timeout(_LONGEST):
            output, errors = await process.communicate()
    finally:
        with suppress(ProcessLookupError):
            process.kill()
    if process.returncode:
        said = (errors or b"").decode(errors="replace").strip()[-500:]
        raise ValueError(f"it exited with {process.returncode}" + (f" ({said})" if said else ""))
    return output


def _credential(output: bytes, api_version: str) -> Credential:
    reply = msgspec.json.decode(output, type=_Reply)
    if reply.api_version != api_version:
        raise ValueError(f"it answered in {reply.api_version}, and the kubeconfig asks for {api_version}")
    status = reply.status
    certificate, key = status.client_certificate_data, status.client_key_data
    pair = KeyPair(certificate.encode(), key.encode()) if certificate and key else None
    if not (status.token or pair):
        raise ValueError("its answer has neither a token, nor a certificate with its key")
    lifetime = status.expiration_timestamp.timestamp() - time.time() if status.expiration_timestamp else math.inf
    return Credential(bearer(status.token or ""), pair, lifetime)
