"""Reads kubeconfig files as kubectl does. Of several files, the first to set a value or to use a name wins.

The client library reads them differently: the last file chooses the context, and impersonation is dropped.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple

import msgspec
import yaml
from msgspec import Struct, field

from trimtab.api.decoding import loosely
from trimtab.errors import InputError
from trimtab.kube.settings import KubeSettings

_REMEDY = "name one with KUBECONFIG or --kubeconfig"


class NoKubeconfigError(InputError):
    """None of its files exists."""


class _Entry(Struct, frozen=True, rename="kebab", omit_defaults=True):
    pass


class Extension(_Entry, frozen=True):
    name: str
    extension: Any = None


class Cluster(_Entry, frozen=True):
    server: str = ""
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    insecure_skip_tls_verify: bool = False
    tls_server_name: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: tuple[Extension, ...] = ()


class Variable(_Entry, frozen=True):
    name: str
    value: str = ""


class Exec(_Entry, frozen=True, rename="camel"):
    command: str
    api_version: str
    args: tuple[str, ...] = ()
    env: tuple[Variable, ...] = ()
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: Literal["", "Never", "IfAvailable", "Always"] = ""


class AuthProvider(_Entry, frozen=True):
    name: str
    config: dict[str, Any] = {}


class User(_Entry, frozen=True):
    token: str = ""
    token_file: str = field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    exec: Exec | None = None
    auth_provider: AuthProvider | None = None
    as_user: str = field(default="", name="as")
    as_uid: str = ""
    as_groups: tuple[str, ...] = ()
    as_user_extra: dict[str, tuple[str, ...]] = {}


class _Context(_Entry, frozen=True):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _Named(_Entry, frozen=True):
    """Only the cluster and the user that are chosen are checked, so that no other can be in the way."""

    name: str = ""
    context: _Context = _Context()
    cluster: dict[str, Any] = {}
    user: dict[str, Any] = {}


class _File(_Entry, frozen=True):
    current_context: str = ""
    contexts: tuple[_Named, ...] = ()
    clusters: tuple[_Named, ...] = ()
    users: tuple[_Named, ...] = ()


class Chosen(NamedTuple):
    """The cluster and the user of one context, with their paths made absolute."""

    cluster: Cluster
    user: User
    source: str  # for messages


def in_pod(settings: KubeSettings) -> bool:
    """Whether the pod's ServiceAccount stands in for a kubeconfig."""
    return not (named_source(settings) or settings.context) and "KUBERNETES_SERVICE_HOST" in os.environ


def named_source(settings: KubeSettings) -> str:
    return settings.kubeconfig or os.environ.get("KUBECONFIG", "")


def choose(settings: KubeSettings) -> Chosen:
    """Raises InputError."""
    # As with kubectl, files of a list that are not there are passed over.
    if not (files := {path: _read(path) for path in _paths(settings) if path.is_file()}):
        raise NoKubeconfigError(os.pathsep.join(map(str, _paths(settings))), "no such kubeconfig", _REMEDY)
    source, name = os.pathsep.join(map(str, files)), _context_name(settings, files)
    if not name:
        raise unusable(source, "it has no current context")
    if not (found := _find(files, "contexts", name)):
        if settings.context:
            raise InputError("--context", f"{source} has none named {name!r}", "see kubectl config get-contexts")
        raise unusable(source, f"it has no context named {name!r}")
    context = found[0].context
    return Chosen(_cluster(files, context.cluster, source), _user(files, context.user, source), source)


def context_namespace(settings: KubeSettings = KubeSettings()) -> str:
    """Never fails, since some commands need no kubeconfig."""
    files = {}
    for path in [] if in_pod(settings) else _paths(settings):
        with suppress(InputError):
            files[path] = _read(path)
    found = _find(files, "contexts", _context_name(settings, files))
    return (found[0].context.namespace if found else "") or "default"


def unusable(source: object, cause: object) -> InputError:
    return InputError(str(source), f"not a usable kubeconfig ({' '.join(str(cause).split())})", _REMEDY)


def _paths(settings: KubeSettings) -> list[Path]:
    names = (named_source(settings) or "~/.kube/config").split(os.pathsep)
    return [Path(os.path.expanduser(name)) for name in names if name]  # noqa: PTH111 - ours may have no home


def _read(path: Path) -> _File:
    try:
        without_nulls = loosely(msgspec.json.encode(yaml.safe_load(path.read_bytes()) or {}))
        return msgspec.convert(without_nulls, _File)
    except yaml.MarkedYAMLError as error:  # its own text quotes the line, which may hold a token
        line = f" in line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise unusable(path, f"{error.problem}{line}") from error
    except (OSError, TypeError, ValueError, RecursionError, yaml.YAMLError) as error:
        raise unusable(path, error) from error


def _context_name(settings: KubeSettings, files: dict[Path, _File]) -> str:
    return settings.context or next((file.current_context for file in files.values() if file.current_context), "")


def _find(
    files: dict[Path, _File], section: Literal["contexts", "clusters", "users"], name: str
) -> tuple[_Named, Path] | None:
    """The entry, and the folder that its paths are relative to."""
    for path, file in files.items():
        for entry in getattr(file, section):
            if entry.name == name:
                return entry, path.absolute().parent
    return None


def _cluster(files: dict[Path, _File], name: str, source: str) -> Cluster:
    found = _find(files, "clusters", name)
    if not (found and found[0].cluster.get("server")):
        raise unusable(source, f"it has no server for the cluster {name!r}")
    entry, folder = found
    try:
        cluster = msgspec.convert(entry.cluster, Cluster)
    except msgspec.ValidationError as error:
        raise unusable(source, f"the cluster {name!r}: {error}") from error
    return msgspec.structs.replace(cluster, certificate_authority=_beside(folder, cluster.certificate_authority))


def _user(files: dict[Path, _File], name: str, source: str) -> User:
    if not (found := _find(files, "users", name)):
        return User()
    entry, folder = found
    try:
        user = msgspec.convert(entry.user, User)
    except msgspec.ValidationError as error:
        raise unusable(source, f"the user {name!r}: {error}") from error
    plugin = user.exec
    if plugin and os.sep in plugin.command:  # a bare name is looked up in PATH
        plugin = msgspec.structs.replace(plugin, command=_beside(folder, plugin.command))
    return msgspec.structs.replace(
        user,
        token_file=_beside(folder, user.token_file),
        client_certificate=_beside(folder, user.client_certificate),
        client_key=_beside(folder, user.client_key),
        exec=plugin,
    )


def _beside(folder: Path, path: str) -> str:
    return str(folder / path) if path else ""
