"""The programs in the lab's image, as an owner would run them, and the requests that they serve. No I/O."""

from collections.abc import Callable
from dataclasses import dataclass, field

from trimtab.api.schema import Json

IMAGE = "trimtab-lab:dev"
PORT = 8080


@dataclass(frozen=True)
class Software:
    command: tuple[str, ...]
    probe: Json  # for liveness and readiness, with Kubernetes' default timings
    container_fields: Json = field(default_factory=dict)


def _http_probe(path: str) -> Json:
    return {"httpGet": {"path": path, "port": PORT}}


GUNICORN = Software(("gunicorn", "--workers=2", f"--bind=:{PORT}", "httpbin:app"), _http_probe("/get"))
# One process, since each would have a histogram of its own.
DJANGO = Software(
    ("gunicorn", "--threads=8", f"--bind=:{PORT}", "--chdir=/srv", "site_config.wsgi"), _http_probe("/admin/login/")
)
NGINX = Software(("nginx", "-g", "daemon off;"), _http_probe("/"))
TOMCAT = Software(
    ("/usr/share/tomcat10/bin/catalina.sh", "run"),
    _http_probe("/"),
    container_fields={
        "env": [{"name": "JAVA_OPTS", "value": "-Djava.awt.headless=true"}],
        "startupProbe": _http_probe("/") | {"periodSeconds": 5, "failureThreshold": 24},
    },
)
REDIS = Software(
    ("redis-server", "--port", str(PORT), "--protected-mode", "no", "--save", ""),
    {"exec": {"command": ["redis-cli", "-p", str(PORT), "ping"]}},
)


@dataclass(frozen=True)
class Request:
    """What a client sends on a new connection. The server answers, and hangs up."""

    payload: bytes
    is_answered_by: Callable[[bytes], bool]


def get(path: str) -> Request:
    payload = f"GET {path} HTTP/1.1\r\nHost: lab\r\nConnection: close\r\n\r\n".encode()
    return Request(payload, lambda reply: reply.startswith(b"HTTP/1.1 200"))


def redis(*words: str, expect: str) -> Request:
    """A command whose reply must start with `expect`."""
    command = f"*{len(words)}\r\n" + "".join(f"${len(word)}\r\n{word}\r\n" for word in words)
    return Request(f"{command}QUIT\r\n".encode(), lambda reply: reply.startswith(expect.encode()))
