"""Asks the API server which of a role's permissions we lack."""

from collections.abc import Iterable

import msgspec

from trimtab.api.meta import Model
from trimtab.kube.client import Kube
from trimtab.runtime.role import Permission

_REVIEWS = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"


class _Verdict(Model, frozen=True):
    allowed: bool = False


class _Review(Model, frozen=True):
    status: _Verdict


async def lacking(kube: Kube, permissions: Iterable[Permission], namespaces: list[str]) -> list[str]:
    """Each missing permission in words, such as `patch pods/resize in shop`."""
    missing = []
    for permission in permissions:
        for namespace in [""] if permission.cluster_wide else namespaces:
            for verb in permission.verbs:
                attributes = {
                    "namespace": namespace,
                    "verb": verb,
                    "group": permission.kind.group,
                    "resource": permission.kind.plural,
                    "subresource": permission.subresource,
                    "name": next(iter(permission.names), ""),
                }
                reply = await kube.request("POST", _REVIEWS, {"spec": {"resourceAttributes": attributes}})
                if not msgspec.json.decode(reply, type=_Review).status.allowed:
                    missing.append(f"{verb} {permission.resource}" + (f" in {namespace}" if namespace else ""))
    return missing
