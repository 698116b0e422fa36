"""The flags of a command that reads the bus, and the bus that they mean."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, fields, replace

from cyclopts import Parameter

from trimtab.bus.connection import BusSettings
from trimtab.errors import UnavailableError
from trimtab.kube.client import Kube
from trimtab.kube.kubeconfig import NoKubeconfigError, context_namespace
from trimtab.kube.settings import KubeSettings
from trimtab_cli.finding.installation import find_installation
from trimtab_cli.finding.reach import reached

_LOCAL = BusSettings().nats_url


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class ReadingFlags(BusSettings, KubeSettings):
    nats_url: str = ""
    """NATS servers, separated by commas. With no --nats flag, the bus is found through the kubeconfig."""
    release: str = ""
    """Where trimtab is installed, as NAMESPACE or NAMESPACE/RELEASE, if that cannot be found out."""

    def names_a_bus(self) -> bool:
        return any(getattr(self, setting.name) for setting in fields(BusSettings))


@asynccontextmanager
async def bus_of(flags: ReadingFlags) -> AsyncIterator[BusSettings]:
    """The one that is named, or else the cluster's, or else the one on this machine that `trimtab run` would use."""
    if flags.names_a_bus():
        yield replace(flags, nats_url=flags.nats_url or _LOCAL)
        return
    async with AsyncExitStack() as stack:
        try:
            kube = await stack.enter_async_context(Kube(flags, "trimtab"))
        except NoKubeconfigError as error:
            if flags != ReadingFlags():
                raise
            absence = f"there is no kubeconfig at {error.place}"
        else:
            if installation := await find_installation(kube, flags.release, context_namespace(flags)):
                yield await stack.enter_async_context(reached(kube, installation))
                return
            absence = f"trimtab is not installed in the cluster at {kube.host}"
            if flags != ReadingFlags():
                raise UnavailableError(absence)
    try:
        yield BusSettings()
    except UnavailableError as error:
        raise UnavailableError(f"{absence}, and {error}") from error
