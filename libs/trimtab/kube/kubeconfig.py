"""Which context and namespace a kubeconfig means. Of several files the first to set a value wins, as with kubectl.

The client library lets the last file choose the context, and takes 0.4 s to import, so this much is read here.
"""

import os
from contextlib import suppress
from pathlib import Path

import msgspec
import yaml

from trimtab.api.meta import Model
from trimtab.kube.settings import KubeSettings


class _Context(Model, frozen=True):
    namespace: str | None = None


class _NamedContext(Model, frozen=True):
    name: str
    context: _Context = _Context()


class _Kubeconfig(Model, frozen=True):
    current_context: str | None = msgspec.field(default=None, name="current-context")
    contexts: tuple[_NamedContext, ...] | None = None


def current_context(cluster: KubeSettings) -> str | None:
    return cluster.context or next((file.current_context for file in _files(cluster) if file.current_context), None)


def context_namespace(cluster: KubeSettings = KubeSettings()) -> str:
    current = current_context(cluster)
    contexts = (each.context for file in _files(cluster) for each in file.contexts or () if each.name == current)
    return next(contexts, _Context()).namespace or "default"


def _files(cluster: KubeSettings) -> list[_Kubeconfig]:
    """Never fails, since some commands need no kubeconfig."""
    usual = "" if "KUBERNETES_SERVICE_HOST" in os.environ else "~/.kube/config"  # a pod uses its ServiceAccount
    files = []
    for path in (cluster.kubeconfig or os.environ.get("KUBECONFIG") or usual).split(os.pathsep):
        with suppress(OSError, RuntimeError, ValueError, yaml.YAMLError):
            files.append(msgspec.convert(yaml.safe_load(Path(path).expanduser().read_bytes()), _Kubeconfig))
    return files
