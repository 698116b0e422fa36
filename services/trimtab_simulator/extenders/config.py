"""An entry of a configuration's `extenders`, and what the operator lets a configuration do with it."""

import ssl
import tempfile
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from msgspec import field

from trimtab.api.decoding import within
from trimtab.api.duration import read_duration
from trimtab.api.meta import Model
from trimtab.api.pod import Pod
from trimtab.errors import InputError
from trimtab.scheduling.requests import is_extended

VERBS = ("filter", "prioritize", "preempt", "bind")
_USUAL_TIMEOUT = 5


class Tls(Model, frozen=True):
    insecure: bool = False
    server_name: str = ""
    cert_file: str = ""
    key_file: str = ""
    ca_file: str = ""
    cert_data: bytes = b""
    key_data: bytes = b""
    ca_data: bytes = b""

    @property
    def files(self) -> set[str]:
        return {self.cert_file, self.key_file, self.ca_file} - {""}


class ManagedResource(Model, frozen=True):
    name: str
    ignored_by_scheduler: bool = False


class ExtenderConfig(Model, frozen=True):
    url_prefix: str
    filter_verb: str = ""
    prioritize_verb: str = ""
    preempt_verb: str = ""
    bind_verb: str = ""
    weight: int = 0
    enable_https: bool = field(default=False, name="enableHTTPS")
    tls_config: Tls = Tls()
    http_timeout: str = "0s"
    node_cache_capable: bool = False
    managed_resources: tuple[ManagedResource, ...] = ()
    ignorable: bool = False


@dataclass(frozen=True)
class Permits:
    """Anyone who can reach the API can post a configuration, so it may use only what the operator has named."""

    hosts: Collection[str] = ()  # each HOST or HOST:PORT
    files: Collection[str] | None = ()  # None for any
    binding: bool = False


@dataclass(frozen=True)
class Extender:
    name: str  # its key in the results
    config: ExtenderConfig
    timeout: float
    tls: ssl.SSLContext | None

    def url(self, verb: str) -> str | None:
        path = getattr(self.config, f"{verb}_verb")
        return f"{self.config.url_prefix.rstrip('/')}/{path}" if path else None

    def concerns(self, pod: Pod) -> bool:
        managed = {each.name for each in self.config.managed_resources}
        amounts = (container.resources for container in pod.all_containers)
        return not managed or any(not managed.isdisjoint(each.requests | each.limits) for each in amounts)


def extenders_of(configs: Sequence[ExtenderConfig], permits: Permits) -> list[Extender]:
    extenders: list[Extender] = []
    managed: set[str] = set()
    for index, config in enumerate(configs):
        with within(f"extenders[{index}]", "."):
            _check_address(config, permits)
            if config.prioritize_verb and not 1 <= config.weight < 2**31:
                raise InputError("weight", "with a prioritizeVerb it must be from 1 to 2147483647")
            if config.bind_verb and any(each.config.bind_verb for each in extenders):
                raise InputError("bindVerb", "only one extender may have it")
            for position, resource in enumerate(config.managed_resources):
                if resource.name in managed or not is_extended(resource.name):
                    cause = "is managed twice" if resource.name in managed else "is not an extended resource"
                    raise InputError(f"managedResources[{position}].name", f"{resource.name[:60]!r} {cause}")
                managed.add(resource.name)
            shared = any(each.config.url_prefix == config.url_prefix for each in extenders)
            name = f"{config.url_prefix}#{index}" if shared else config.url_prefix
            timeout = read_duration("httpTimeout", config.http_timeout, "0", "5m") or _USUAL_TIMEOUT
            extenders.append(Extender(name, config, timeout, _tls(config, permits)))
    return extenders


def _check_address(config: ExtenderConfig, permits: Permits) -> None:
    try:
        parts = urlsplit(config.url_prefix)
        host, port = parts.hostname, parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError as error:
        raise InputError("urlPrefix", str(error)) from error
    # Parsers disagree on where the host ends in a URL with a user or a backslash.
    if parts.scheme not in ("http", "https") or not host or not set("@\\ \t\r\n?#").isdisjoint(config.url_prefix):
        raise InputError("urlPrefix", "it is not a plain http or https URL")
    host = f"[{host}]" if ":" in host else host
    if host not in permits.hosts and f"{host}:{port}" not in permits.hosts:
        remedy = f"start the simulator with --extender-hosts {host}:{port}"
        raise InputError("urlPrefix", f"the host {host} is not allowed", remedy)
    if config.enable_https and parts.scheme != "https":
        raise InputError("enableHTTPS", "urlPrefix does not begin with https://")


def _tls(config: ExtenderConfig, permits: Permits) -> ssl.SSLContext | None:
    tls = config.tls_config
    if permits.files is not None and tls.files.difference(permits.files):
        remedy = "send the contents as caData, certData and keyData"
        raise InputError("tlsConfig", "only the configuration that the simulator starts with may name files", remedy)
    if urlsplit(config.url_prefix).scheme != "https":
        return None

    def content(data: bytes, file: str) -> bytes:
        return data or (Path(file).read_bytes() if file else b"")

    try:
        context = ssl.create_default_context(cadata=content(tls.ca_data, tls.ca_file).decode() or None)
        if certificate := content(tls.cert_data, tls.cert_file):
            with tempfile.NamedTemporaryFile() as pair:  # the ssl module reads keys from files alone
                pair.write(certificate + b"\n" + content(tls.key_data, tls.key_file))
                pair.flush()
                context.load_cert_chain(pair.name, password="")
    except (OSError, ValueError, TypeError) as error:
        raise InputError("tlsConfig", f"its certificates cannot be loaded ({error})") from error
    if tls.insecure:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context
