"""Where the API server is and how to prove who we are: a kubeconfig, or the pod's ServiceAccount."""

import base64
import os
import ssl
from functools import partial
from pathlib import Path
from urllib.parse import quote, urlsplit

from trimtab.errors import InputError, UnavailableError
from trimtab.kube import exec_plugin, kubeconfig, logins
from trimtab.kube.kubeconfig import Cluster, User
from trimtab.kube.logins import Credential, Login
from trimtab.kube.proxies import proxy_for
from trimtab.kube.settings import KubeSettings
from trimtab.tls import KeyPair, client_context

_SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


class Configuration:
    """What every request to one server as one user needs. Making one raises OSError or ValueError."""

    def __init__(self, cluster: Cluster, user: User) -> None:
        self.host = _url(cluster.server)
        self.server_name = cluster.tls_server_name or None
        self.proxy = cluster.proxy_url or proxy_for(self.host, os.environ)
        if self.proxy and (scheme := urlsplit(self.proxy).scheme) not in ("http", "https"):
            raise ValueError(f"its proxy must be http or https, and is {scheme or 'neither'}")
        self.impersonation = _impersonation(user)
        authority = _pem(cluster.certificate_authority_data, cluster.certificate_authority)
        self._context_with = partial(client_context, authority, verify=not cluster.insecure_skip_tls_verify)
        certificate = _pem(user.client_certificate_data, user.client_certificate)
        self._pair = KeyPair(certificate, _pem(user.client_key_data, user.client_key)) if certificate else None
        self._context = self._context_with(self._pair)
        self.login = _login(user, cluster, authority)

    def tls(self, credential: Credential) -> ssl.SSLContext:
        """A plugin's new certificate gets a new context, and so new connections."""
        if credential.pair and credential.pair != self._pair:
            try:
                self._context, self._pair = self._context_with(credential.pair), credential.pair
            except OSError as error:
                raise UnavailableError(f"the certificate of the kubeconfig's plugin is not usable: {error}") from error
        return self._context


async def load_configuration(settings: KubeSettings) -> Configuration:
    """Raises InputError, also if the first credential cannot be had."""
    if kubeconfig.in_pod(settings):
        try:
            return await _logged_in(*_of_the_pod())
        except (OSError, ValueError, UnavailableError) as error:
            raise InputError("ServiceAccount", str(error), "mount its token into the pod") from error

    source = kubeconfig.named_source(settings)
    if not source.startswith(("http://", "https://")):
        cluster, user, source = kubeconfig.choose(settings)
    elif settings.context:
        raise InputError("--context", f"{source} is a server and has no contexts", "name a kubeconfig file")
    else:  # a server that asks for no credentials
        cluster, user = Cluster(source), User()
    try:
        return await _logged_in(cluster, user)
    except ssl.SSLError as error:
        raise InputError(source, f"its certificates cannot be loaded ({error})") from error
    except (OSError, ValueError) as error:
        raise kubeconfig.unusable(source, error) from error
    except UnavailableError as error:
        raise InputError(source, str(error)) from error


async def _logged_in(cluster: Cluster, user: User) -> Configuration:
    """A login may wait for a person, so the first one comes before any request and its time limit."""
    configuration = Configuration(cluster, user)
    await configuration.login.credential()
    return configuration


def _of_the_pod() -> tuple[Cluster, User]:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ.get("KUBERNETES_SERVICE_PORT", "443")
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    return Cluster(server, f"{_SERVICE_ACCOUNT}/ca.crt"), User(token_file=f"{_SERVICE_ACCOUNT}/token")


def _url(server: str) -> str:
    return (server if "://" in server else f"https://{server}").rstrip("/")


def _pem(data: str, path: str) -> bytes:
    if data:
        return base64.b64decode(data)
    return Path(path).read_bytes() if path else b""


def _login(user: User, cluster: Cluster, authority: bytes) -> Login:
    """In kubectl's order: a plugin is asked only for a user that has nothing else."""
    if user.token_file:
        return logins.TokenFile(user.token_file, user.token)
    if user.token:
        return logins.Fixed(logins.bearer(user.token))
    if user.username:
        return logins.Fixed(f"Basic {base64.b64encode(f'{user.username}:{user.password}'.encode()).decode()}")
    if user.auth_provider:
        return logins.of_auth_provider(user.auth_provider)
    if user.exec and not (user.client_certificate or user.client_certificate_data):
        return logins.Renewed(partial(exec_plugin.ask, user.exec, cluster, authority))
    return logins.Fixed()


def _impersonation(user: User) -> list[tuple[str, str]]:
    headers = [("Impersonate-Uid", user.as_uid)] if user.as_uid else []
    headers += [("Impersonate-Group", group) for group in user.as_groups]
    for key, values in user.as_user_extra.items():
        headers += [(f"Impersonate-Extra-{quote(key, safe='')}", value) for value in values]
    if user.as_user:
        headers.append(("Impersonate-User", user.as_user))
    elif headers:
        raise ValueError("as-uid, as-groups and as-user-extra need a user in `as`")
    if not all(value.isprintable() for _, value in headers):
        raise ValueError("a name to impersonate has a line break or a control character")
    return headers
