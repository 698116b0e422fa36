"""A server with no cluster, for a game's developer. It starts as that of Agones' local mode does."""

import asyncio
from pathlib import Path

import msgspec
import yaml
from msgspec.structs import replace

from trimtab.api.decoding import convert
from trimtab.api.game.capacity import Counter, ValueList
from trimtab.api.meta import Model
from trimtab.errors import InputError
from trimtab.messages.sdk import Change, NamedPort, SdkState, SdkView, SetState, applied
from trimtab.runtime import clock
from trimtab_sdk.log import log
from trimtab_sdk.server import Server

_FILE_LIMIT = 1024 * 1024


class _Metadata(Model, frozen=True):
    name: str = "local"
    namespace: str = "default"
    uid: str = "1234"
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Places(Model, frozen=True):
    counters: dict[str, Counter] = {}
    lists: dict[str, ValueList] = {}


class _Status(_Places, frozen=True):
    state: SdkState = SdkState.READY
    address: str = "127.0.0.1"
    ports: tuple[NamedPort, ...] = (NamedPort("default", 7777),)


class _Manifest(Model, frozen=True):
    """What is read of an Agones GameServer. A GameServerSet has its counters and lists in the same place."""

    metadata: _Metadata = _Metadata()
    spec: _Places = _Places()
    status: _Status = _Status()


_DEFAULT = _Manifest(
    _Metadata(labels={"islocal": "true"}, annotations={"annotation": "true"}),
    _Places({"rooms": Counter(1, 10)}, {"players": ValueList(("test0", "test1", "test2"), 100)}),
)


class LocalServer(Server):
    def __init__(self, file: Path | None) -> None:
        super().__init__()
        self._file = file
        self._text = _read(file) if file else b""
        self.show(_view_of(_parse(self._text, file) if file else _DEFAULT))
        self.reachable.set()

    async def change(self, change: Change) -> SdkView:
        view = await self.read()
        if isinstance(change, SetState):  # nothing replaces this server, so the game's next run may use it again
            view = replace(view, state=SdkState.SCHEDULED) if view.state.is_final else view
            self.game_started_at = None if change.state.is_final else self.game_started_at or change.at
        self.show(view := applied(view, change))
        log("info", "the game has changed its server", change=change)
        return view

    async def run(self) -> None:
        """Saving the file replaces the server, which is how a developer plays the matchmaker."""
        while self._file:
            await asyncio.sleep(0.5)
            try:
                old, self._text = self._text, _read(self._file) if self._file.exists() else self._text
                if self._text != old:
                    self.show(_view_of(_parse(self._text, self._file)))
                    log("info", "the file has changed")
            except InputError as error:
                log("warning", "the server stays as it was", cause=str(error))

    async def give_up(self) -> None:
        log("warning", "the game has stopped sending Health; in a cluster it would now be replaced")

    async def flush(self) -> None:
        """Nothing is stored."""


def _read(file: Path) -> bytes:
    try:
        with file.open("rb") as opened:
            return opened.read(_FILE_LIMIT + 1)
    except OSError as error:
        raise InputError(str(file), error.strerror or str(error), "give a GameServer in YAML or JSON") from error


def _parse(text: bytes, file: Path) -> _Manifest:
    if len(text) > _FILE_LIMIT:
        raise InputError(str(file), "it is larger than 1 MiB")
    try:
        return convert(msgspec.yaml.decode(text), _Manifest, str(file))
    except (msgspec.DecodeError, yaml.YAMLError, RecursionError) as error:
        raise InputError(str(file), f"it is not one YAML document ({error})") from error


def _view_of(manifest: _Manifest) -> SdkView:
    about, spec, status = manifest.metadata, manifest.spec, manifest.status
    return SdkView(
        about.name,
        about.namespace,
        about.uid,
        created_at=clock.now(),
        resource_version="v1",
        generation=1,
        labels=about.labels,
        annotations=about.annotations,
        state=status.state,
        address=status.address,
        ports=status.ports,
        counters=spec.counters | status.counters,
        lists=spec.lists | status.lists,
    )
