"""kube-scheduler-simulator's configuration file and variables. Our flags win over both, variables over the file."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from msgspec import Meta
from msgspec.structs import replace as replace_fields

from trimtab.api.decoding import convert, loosely, within
from trimtab.api.meta import Model
from trimtab.api.selector import LabelSelector
from trimtab.errors import InputError
from trimtab.scheduling.inputs.documents import read_one
from trimtab.text import decode_text, listed
from trimtab_simulator.api.bodies import boolean
from trimtab_simulator.settings import Settings
from trimtab_simulator.spelling import respelled

_USUAL_PATH = Path("config.yaml")


class _File(Model, frozen=True):
    kind: Literal["SimulatorConfiguration"] = "SimulatorConfiguration"
    port: Annotated[int, Meta(ge=0, le=65535)] = 1212
    kube_api_server_url: str = ""
    cors_allowed_origin_list: tuple[str, ...] = ()
    kube_scheduler_config_path: str = ""
    kube_config: str = ""
    external_import_enabled: bool = False
    resource_import_label_selector: LabelSelector = LabelSelector()
    resource_sync_enabled: bool = False
    replay_enabled: bool = False
    record_file_path: str = ""
    external_scheduler_enabled: bool = False


_VARIABLES = {
    "PORT": "port",
    "KUBE_APISERVER_URL": "kube_api_server_url",
    "CORS_ALLOWED_ORIGIN_LIST": "cors_allowed_origin_list",
    "KUBE_SCHEDULER_CONFIG_PATH": "kube_scheduler_config_path",
    "EXTERNAL_IMPORT_ENABLED": "external_import_enabled",
    "RESOURCE_SYNC_ENABLED": "resource_sync_enabled",
    "REPLAYER_ENABLED": "replay_enabled",
    "RECORD_FILE_PATH": "record_file_path",
}


def resolved(settings: Settings, environment: Mapping[str, str]) -> tuple[Settings, LabelSelector]:
    """The settings with nothing left open, and the selector of a one-shot import."""
    variables = {field: _value(name, text) for name, field in _VARIABLES.items() if (text := environment.get(name))}
    theirs = replace_fields(_read(settings.config), **variables)
    if theirs.replay_enabled and not (theirs.record_file_path or settings.replay):
        raise InputError("recordFilePath", "a replay needs it")
    fallbacks: dict[str, Any] = {
        "api_listen": f"127.0.0.1:{theirs.port}",
        "attach": theirs.kube_api_server_url or None,
        "origins": ",".join(theirs.cors_allowed_origin_list),
        "scheduler_config": Path(path) if (path := theirs.kube_scheduler_config_path) else None,
        "kubeconfig": theirs.kube_config or None,
        "import_cluster": theirs.external_import_enabled,
        "sync": theirs.resource_sync_enabled,
        "replay": Path(theirs.record_file_path) if theirs.replay_enabled else None,
        "external_scheduler": theirs.external_scheduler_enabled,
    }
    settings = replace(
        settings, **{name: value for name, value in fallbacks.items() if getattr(settings, name) is None}
    )
    _check(settings)
    return settings, _selector(settings.import_labels) or theirs.resource_import_label_selector


def _read(given: Path | None) -> _File:
    if given is None and not _is_upstreams(_USUAL_PATH):
        return _File()
    with within(str(path := given or _USUAL_PATH)):
        file = convert(respelled(loosely(read_one(path, "SimulatorConfiguration")), _File), _File)
        file.resource_import_label_selector.validate("resourceImportLabelSelector")
    return file


def _is_upstreams(path: Path) -> bool:
    """Many programs have a config.yaml, and not all let us read theirs."""
    try:
        return path.is_file() and "SimulatorConfiguration" in decode_text(path.read_bytes())
    except (OSError, InputError):
        return False


def _value(name: str, text: str) -> object:
    if name == "PORT":
        if not (text.isascii() and text.isdecimal() and len(text) < 6 and int(text) < 65536):
            raise InputError(name, f"{text[:60]!r} is not a port")
        return int(text)
    if name.endswith("_LIST"):
        return tuple(listed(text))
    return boolean(text, name) if name.endswith("_ENABLED") else text


def _selector(text: str | None) -> LabelSelector | None:
    pairs = [each.partition("=") for each in listed(text)]
    if bad := [key for key, sign, value in pairs if not sign or key.endswith("!") or value.startswith("=")]:
        raise InputError("--import-labels", f"{bad[0]!r} is not KEY=VALUE", "use --config for other kinds of selector")
    return LabelSelector({key: value for key, _, value in pairs}) if pairs else None


def _check(settings: Settings) -> None:
    sources = {"--import-cluster": settings.import_cluster, "--sync": settings.sync, "--replay": settings.replay}
    if len(chosen := [flag for flag, on in sources.items() if on]) > 1:
        raise InputError(" and ".join(chosen), "they exclude each other", "choose one")
    for origin in listed(settings.origins):
        try:
            parts = urlsplit(origin)
        except ValueError:
            parts = urlsplit("")
        if parts.scheme not in ("http", "https") or not parts.netloc or parts.path.strip("/"):
            raise InputError("--origins", f"{origin[:80]!r} is not an origin", "write it like http://localhost:3000")
    if settings.attach and settings.state_dir:
        raise InputError("--state-dir", "with --attach, the API server keeps the state", "leave it out")
    if settings.page_listen and not settings.attach:
        raise InputError("--page-listen", "the page needs an API server", "add --attach, or use `trimtab workbench`")
    if settings.import_labels and not settings.import_cluster:
        raise InputError("--import-labels", "it applies to --import-cluster only")
    if settings.api_listen == "off" and (chosen or not settings.nats_url):
        raise InputError("--api-listen", "with no workbench there is nothing to do", "give an address")
