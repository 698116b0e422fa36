"""Which installation a command means."""

from trimtab.api.names import some_of
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import ApiError, Kube, ignoring
from trimtab_deploy.bus_address import INSTALLATION, LABELS, Installation

_USUAL_NAMESPACE = "trimtab"
_SELECTOR = ",".join(f"{label}={value}" for label, value in LABELS.items())
_NAMES_SHOWN = 8


async def find_installation(kube: Kube, release: str, own_namespace: str) -> Installation | None:
    """`release` is empty, NAMESPACE or NAMESPACE/NAME. Of several none is preferred, since a tenant could add one."""
    if release:
        namespace, _, name = release.partition("/")
        found = await _listed(kube, namespace)
        if not (found := [each for each in found if not name or each.release == release]):
            raise InputError("--release", f"trimtab is not installed as {release[:120]!r}", "see helm list -A")
    else:
        found = await _anywhere(kube, own_namespace)
    if len(found) > 1:
        names = some_of([each.release for each in found], _NAMES_SHOWN)
        raise InputError("", f"trimtab is installed as {names}", "choose one with --release")
    return found[0] if found else None


async def _anywhere(kube: Kube, own_namespace: str) -> list[Installation]:
    with ignoring(403):
        return await kube.list(INSTALLATION, "", _SELECTOR)
    with ignoring(403):
        if found := await kube.list(INSTALLATION, own_namespace, _SELECTOR):
            return found
    return await _listed(kube, _USUAL_NAMESPACE)


async def _listed(kube: Kube, namespace: str) -> list[Installation]:
    try:
        return await kube.list(INSTALLATION, namespace, _SELECTOR)
    except ApiError as error:
        if error.code != 403:
            raise
        raise UnavailableError(
            f"missing permission to list configmaps in {namespace}, to find trimtab's bus; ask for the Role "
            "trimtab-viewer there, or name another namespace with --release"
        ) from error
