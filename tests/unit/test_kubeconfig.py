import base64
import json
import os
import ssl
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from tests.certificates import issue
from tests.waiting import eventually
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube
from trimtab.kube.credentials import load_configuration
from trimtab.kube.kubeconfig import context_namespace
from trimtab.kube.proxies import proxy_for
from trimtab.kube.settings import KubeSettings


def kubeconfig(folder, name, port, user=None, cluster=None):
    content = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{port}"} | (cluster or {})}],
        "users": [{"name": name, "user": user or {"token": name}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
    }
    (folder / name).write_text(json.dumps(content))
    return str(folder / name)


async def test_of_several_files_the_first_names_the_cluster_and_the_namespace(tmp_path):
    files = os.pathsep.join([kubeconfig(tmp_path, "staging", 1), kubeconfig(tmp_path, "production", 2)])
    settings = KubeSettings(kubeconfig=files)
    assert ((await load_configuration(settings)).host, context_namespace(settings)) == (
        "https://127.0.0.1:1",
        "staging",
    )


REFUSED = {
    "groups without a user": ({"as-groups": ["readers"]}, {}, "need a user in `as`"),
    "a name that would add a header": ({"as": "ann\r\nX: y"}, {}, "line break"),
    "a token of two lines": ({"token": "a\nb"}, {}, "line break"),
    "a missing token file": ({"tokenFile": "absent"}, {}, "cannot read a token from .*absent"),
    "groups that are no list": ({"as": "ann", "as-groups": "readers"}, {}, "the user 'a'.*as-groups"),
    "a provider that kubectl has dropped": ({"auth-provider": {"name": "azure"}}, {}, "use an exec plugin"),
    "a CA that is none": ({}, {"certificate-authority-data": "bm9uZQ=="}, "certificates cannot be loaded"),
    "a SOCKS proxy": ({}, {"proxy-url": "socks5://127.0.0.1:1"}, "http or https"),
}


@pytest.mark.parametrize(("user", "cluster", "cause"), REFUSED.values(), ids=list(REFUSED))
async def test_what_cannot_be_honoured_is_refused(tmp_path, user, cluster, cause):
    with pytest.raises(InputError, match=cause):
        await load_configuration(KubeSettings(kubeconfig=kubeconfig(tmp_path, "a", 1, user, cluster)))


async def test_an_oidc_providers_token_is_used(tmp_path):
    token = "e30.e30.e30"  # it has no end, so no issuer is asked
    path = kubeconfig(tmp_path, "a", 1, {"auth-provider": {"name": "oidc", "config": {"id-token": token}}})
    login = (await load_configuration(KubeSettings(kubeconfig=path))).login
    assert (await login.credential()).authorization == f"Bearer {token}"


EXEMPTIONS = [
    ("10.96.0.1", "localhost, 10.96.0.0/12", True),
    ("10.96.0.1", "10.0.0.0/16,192.168.0.0/16", False),
    ("10.96.0.1:6443", "10.96.0.1:6443", True),
    ("10.96.0.1", "10.96.0.1:6443", False),
    ("10.96.0.1", "0.1", False),
    ("[fd00::1]", "10.0.0.0/8,fd00::/8", True),
    ("[fd00::1]", "[fd00::1]:443", True),
    ("api.corp.example", "CORP.example", True),
    ("api.corp.example", "*.corp.example", True),
    ("corp.example", ".corp.example", False),
    ("mycorp.example", "corp.example", False),
    ("corp.example", "a,*", True),
    ("corp.example", ",10.0.0.0/8", False),
    ("127.0.0.1:6443", "", True),
    ("localhost", "", True),
]


@pytest.mark.parametrize(("server", "no_proxy", "exempt"), EXEMPTIONS)
def test_no_proxy(server, no_proxy, exempt):
    found = proxy_for(f"https://{server}", {"https_proxy": "proxy:3128", "NO_PROXY": no_proxy})
    assert found == (None if exempt else "http://proxy:3128")


@asynccontextmanager
async def tls_server(folder, authority):
    """It answers with the name on the client's certificate."""

    async def name_of_client(request):
        return web.Response(text=request.get_extra_info("peercert")["subject"][0][0][1])

    (folder / "server.pem").write_bytes(b"".join(issue("kubernetes", authority)))
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "server.pem")
    context.load_verify_locations(cadata=authority.certificate.decode())
    context.verify_mode = ssl.CERT_REQUIRED
    await (runner := web.ServerRunner(web.Server(name_of_client))).setup()
    await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=context).start()
    try:
        yield runner.addresses[0][1]
    finally:
        await runner.cleanup()


async def test_a_ca_without_key_identifiers_is_trusted_and_still_checked(tmp_path):
    authority = issue("ours")
    certificate, key = issue("ann", authority)
    (tmp_path / "ann.key").write_bytes(key)
    user = {"client-certificate-data": base64.b64encode(certificate).decode(), "client-key": "ann.key"}

    async def ask(trusted, name):
        (tmp_path / "ca.crt").write_bytes(trusted.certificate)
        path = kubeconfig(tmp_path, "a", port, user, {"certificate-authority": "ca.crt", "tls-server-name": name})
        async with Kube(KubeSettings(kubeconfig=path), "test") as kube:
            return await kube.request("GET", "/")

    async with tls_server(tmp_path, authority) as port:
        assert await ask(authority, "kubernetes") == b"ann"
        for wrong in ((issue("theirs"), "kubernetes"), (authority, "other")):
            with pytest.raises(UnavailableError, match="certificate verify failed"):
                await ask(*wrong)


async def test_a_plugins_certificate_is_renewed(tmp_path):
    authority, api = issue("ours"), "client.authentication.k8s.io/v1beta1"

    def answer(name):
        certificate, key = (part.decode() for part in issue(name, authority))
        status = {
            "clientCertificateData": certificate,
            "clientKeyData": key,
            "expirationTimestamp": "2020-01-01T00:00:00Z",
        }
        (tmp_path / "answer").write_text(json.dumps({"apiVersion": api, "status": status}))

    user = {"exec": {"apiVersion": api, "command": "cat", "args": [str(tmp_path / "answer")], "env": None}}
    answer("first")
    async with tls_server(tmp_path, authority) as port:
        path = kubeconfig(tmp_path, "a", port, user, {"insecure-skip-tls-verify": True})
        async with Kube(KubeSettings(kubeconfig=path), "test") as kube:
            assert await kube.request("GET", "/") == b"first"
            answer("second")
            await eventually(lambda: kube.request("GET", "/"), lambda name: name == b"second")
