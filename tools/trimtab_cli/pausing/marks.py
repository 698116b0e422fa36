"""Reads and writes the Pauses and ClusterPauses themselves."""

from dataclasses import dataclass
from typing import Any

import msgspec

from trimtab.api.crd import INSTALL_COMMAND
from trimtab.api.kinds import NAMESPACE, Kind
from trimtab.api.meta import Key
from trimtab.api.names import NAME_LIMIT, shorten
from trimtab.api.pause import CLUSTER_PAUSE, PAUSE, ActivePause, ClusterPause, Mode, Pause, Scope
from trimtab.errors import UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab.messages.decisions import usual_name
from trimtab.runtime.access import lacking
from trimtab.runtime.role import Permission
from trimtab_cli.pausing.report import Change
from trimtab_cli.pausing.scope import as_arguments, in_words, refusal

VERBS = {Mode.GROW_ONLY: "let only grow", Mode.PAUSED: "pause", Mode.RELEASED: "release"}
_STATES = {Mode.GROW_ONLY: "grow-only", Mode.PAUSED: "paused", Mode.RELEASED: "released"}


@dataclass(frozen=True)
class Mark:
    """A pause that is yet to be written."""

    kind: Kind[Any]
    key: Key
    scope: Scope
    mode: Mode
    reason: str

    @property
    def change(self) -> Change:
        return Change(self.kind.name, *self.key, self.mode.value, f"{VERBS[self.mode]} {in_words(self.scope)}")

    async def write(self, kube: Kube) -> None:
        namespace, target = self.scope
        spec = {"mode": self.mode, "target": target, "reason": self.reason}
        metadata = {}
        if self.kind is CLUSTER_PAUSE and namespace:
            spec["inNamespace"] = namespace
            with ignoring(403):
                if owner := await kube.get(NAMESPACE, Key("", namespace)):  # so that it goes when the namespace does
                    metadata["ownerReferences"] = [msgspec.to_builtins(NAMESPACE.reference(owner))]
        await kube.apply(self.kind, self.key, {"metadata": metadata, "spec": {k: v for k, v in spec.items() if v}})


async def prepare(kube: Kube, scope: Scope, mode: Mode, reason: str) -> Mark:
    """A ClusterPause for whoever may write one, since tenants cannot lift it. Raises UnavailableError."""
    name = f"namespace.{scope.namespace}" if scope.namespace else "all"
    if scope.target:
        name = shorten(f"{usual_name(scope.target.kind)}.{scope.namespace}.{scope.target.name}", NAME_LIMIT)
    kinds: list[Kind[Any]] = [CLUSTER_PAUSE, PAUSE] if scope.namespace else [CLUSTER_PAUSE]
    for kind in kinds:
        if not (missing := await lacking(kube, [Permission(kind, ("get", "create", "patch"))], [scope.namespace])):
            await _require_definition(kube, kind)
            return Mark(kind, Key(scope.namespace if kind.namespaced else "", name), scope, mode, reason)
    raise refusal(missing)


async def visible(kube: Kube, namespace: str) -> tuple[list[Pause | ClusterPause], list[str]]:
    """The pauses that bear on the namespace, or all; and the permissions that are missing to see the rest."""
    found: list[Pause | ClusterPause] = []
    missing = []
    kinds: tuple[Kind[Any], ...] = (CLUSTER_PAUSE, PAUSE)
    for kind in kinds:
        try:
            with ignoring(404):
                found += await kube.list(kind, namespace if kind.namespaced else "")
        except ApiError as error:
            if error.code != 403:
                raise
            missing.append(f"list {kind.plural}" + (f" in {namespace}" if namespace and kind.namespaced else ""))
    return [each for each in found if not namespace or ActivePause.of(each).scope.namespace in ("", namespace)], missing


def kind_of_pause(pause: Pause | ClusterPause) -> Kind[Any]:
    return CLUSTER_PAUSE if isinstance(pause, ClusterPause) else PAUSE


def still(pause: ActivePause) -> str:
    why = f" ({pause.reason})" if pause.reason else ""
    remedy = f"trimtab resume {as_arguments(pause.scope)}"
    return f"Still {_STATES[pause.mode]}: {in_words(pause.scope)}{why}. To lift that: {remedy}"


async def _require_definition(kube: Kube, kind: Kind[Any]) -> None:
    with ignoring(404):
        if f'"{kind.plural}"'.encode() in await kube.request("GET", f"/apis/{kind.api_version}"):
            return
    raise UnavailableError(f"the cluster has no kind {kind.name}, so nothing was changed; run: {INSTALL_COMMAND}")
