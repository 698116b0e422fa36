"""The part of a GameServerSet that serves the Agones SDK to its games. Names and defaults are Agones'."""

from typing import Annotated

from trimtab.api.meta import Model
from trimtab.api.schema import OPEN, checked, doc
from trimtab.api.size import Requirements

AUDIENCE = "trimtab.io/sdk"  # of the token by which a sidecar shows which pod it is in

_Port = Annotated[int, checked(minimum=1024, maximum=65535)]
_DAY = 86400


class Health(Model, frozen=True):
    """A game that leaves out Health for failureThreshold periods in a row is replaced."""

    disabled: bool = False
    initial_delay_seconds: Annotated[
        int, doc("From the game's start to the first check. 5 if absent."), checked(minimum=0, maximum=_DAY)
    ] = 5
    period_seconds: Annotated[int, doc("5 if absent."), checked(minimum=1, maximum=_DAY)] = 5
    failure_threshold: Annotated[int, doc("3 if absent."), checked(minimum=1, maximum=_DAY)] = 3


class SdkServer(Model, frozen=True):
    """Gives each pod a sidecar that serves the Agones SDK. A server is Ready only once its game says so."""

    container: Annotated[str, doc("The game's container, if not the default one."), checked(maxLength=63)] = ""
    grpc_port: Annotated[_Port, doc("9357 if absent.")] = 9357
    http_port: Annotated[_Port, doc("9358 if absent.")] = 9358
    health: Health = Health()
    resources: Annotated[Requirements | None, doc("The sidecar's own."), OPEN] = None
