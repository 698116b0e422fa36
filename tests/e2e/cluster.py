"""A real Kubernetes cluster of one node, kubelet and container runtime included, in one container.

`deploy/image/build.sh node` builds its image from `node/`. The cluster has pod networking, Services, DNS,
three persistent volumes and a Prometheus that scrapes cAdvisor. It enforces no NetworkPolicy, and it has
no route out, so it runs only the images that are loaded into it. The host reaches it on loopback ports.

To explore one by hand: `python -m tests.e2e.cluster [IMAGE…]`.
"""

import json
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

NODE_IMAGE = "trimtab-node:dev"
PAUSE_IMAGE = "trimtab-pause:dev"  # also holds BusyBox

NODE_NAME = "node"
NODE_ADDRESS = "10.244.0.1"  # means nothing outside the cluster
API_PORT = 6443
PROMETHEUS_PORT = 9090
NODE_PORTS = (30080, 30081, 30082)  # those that the host can reach
PROMETHEUS_URL_FOR_PODS = f"http://{NODE_ADDRESS}:{PROMETHEUS_PORT}"

# What it takes to run containers in a container. `--privileged` asks for every capability, so it fails
# on a host that lacks even one, and it would let the kubelet change the host's kernel settings.
NODE_PRIVILEGES = (
    "--cap-add=SYS_ADMIN",
    "--cap-add=NET_ADMIN",
    "--cap-add=SYS_PTRACE",
    "--cap-add=SYSLOG",
    "--device=/dev/kmsg:/dev/kmsg:r",  # where the kubelet learns of OOM kills
    "--security-opt=seccomp=unconfined",
    "--security-opt=apparmor=unconfined",
)

T = TypeVar("T")


class CommandError(RuntimeError):
    """A command failed; the message holds what it printed."""


@dataclass(frozen=True)
class Cluster:
    container: str
    kubeconfig: Path

    @property
    def prometheus_url(self) -> str:
        return f"http://{self.published(PROMETHEUS_PORT)}"

    @property
    def container_address(self) -> str:
        """Reaches every NodePort with no proxy in between, but only from the Docker engine's own host."""
        template = "{{range .NetworkSettings.Networks}}{{.IPAddress}}{{end}}"
        return _docker("inspect", f"--format={template}", self.container).strip()

    def url_of(self, node_port: int) -> str:
        """Reaches the Service that has this one of `NODE_PORTS` as its `nodePort`."""
        return f"http://{self.published(node_port)}"

    def published(self, port: int) -> str:
        """The host's `address:port` for one of the node's ports."""
        return _docker("port", self.container, str(port)).strip()

    def run(self, *command: str, stdin: str = "") -> str:
        """Run a command on the node and return what it printed."""
        return _docker("exec", "--interactive", self.container, *command, stdin=stdin)

    def kubectl(self, *arguments: str, stdin: str = "") -> str:
        """Run the node's own kubectl, which cannot see the host's files: give it manifests on `stdin`."""
        return self.run("kubectl", *arguments, stdin=stdin)

    def apply(self, *objects: object) -> None:
        self.kubectl("apply", "--filename=-", stdin="\n".join(map(json.dumps, objects)))

    def load(self, *images: str) -> None:
        """Copy images from the Docker engine. Pods must not ask for `imagePullPolicy: Always`."""
        with tempfile.NamedTemporaryFile(suffix=".tar") as archive:
            _docker("save", "--output", archive.name, *images)
            importer = ["ctr", "--namespace=k8s.io", "images", "import", "-"]
            command = ["docker", "exec", "--interactive", self.container, *importer]
            with Path(archive.name).open("rb") as saved:
                subprocess.run(command, stdin=saved, stdout=subprocess.DEVNULL, check=True)

    def logs(self, lines: int = 15) -> str:
        """The end of the boot's log and of each program's. Works after the node has stopped, too."""
        boot = subprocess.run(
            ["docker", "logs", f"--tail={lines}", self.container],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        sections = {"boot": boot.stdout}
        with tempfile.TemporaryDirectory() as copy, suppress(CommandError):
            _docker("cp", f"{self.container}:/var/log/node/.", copy)
            for log in sorted(Path(copy).iterdir()):
                sections[log.stem] = "\n".join(log.read_text().splitlines()[-lines:])
        return "\n".join(f"--- {name}\n{text}" for name, text in sections.items())


@contextmanager
def one_node_cluster(images: Sequence[str] = (), *, cpus: int | None = None) -> Iterator[Cluster]:
    """Yield a cluster that is ready to run pods of the given local images, and remove all of it afterwards.

    With `cpus`, the node offers at least that many to pods' requests, however few the machine has.
    """
    with tempfile.TemporaryDirectory(prefix="trimtab-e2e-") as directory, _node_container(cpus) as container:
        cluster = Cluster(container, Path(directory, "kubeconfig"))
        try:
            _wait_on_node(cluster, "ctr", "version")
            cluster.load(PAUSE_IMAGE, *images)
            _wait_on_node(cluster, "kubectl", "wait", "--for=condition=Ready", f"node/{NODE_NAME}")
            # Pods are refused until their ServiceAccount exists.
            _wait_on_node(cluster, "kubectl", "get", "serviceaccount/default")
            _write_kubeconfig(cluster)
        except Exception as error:
            error.add_note(cluster.logs())
            raise
        yield cluster


def eventually(probe: Callable[[], T | None], what: str, *, timeout: float = 60) -> T:
    """Return the first true value of `probe`."""
    deadline = time.monotonic() + timeout
    while not (value := probe()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {timeout:g} s for {what}")
        time.sleep(0.25)
    return value


@contextmanager
def _node_container(cpus: int | None) -> Iterator[str]:
    try:
        _docker("image", "inspect", NODE_IMAGE, PAUSE_IMAGE)
    except CommandError as error:
        error.add_note("Build the node's images with `deploy/image/build.sh node`.")
        raise
    container = _docker(
        "create",
        *NODE_PRIVILEGES,
        "--cgroupns=private",  # the pods' cgroups nest in the container's, and go with it
        "--tmpfs=/run:exec",
        f"--hostname={NODE_NAME}",
        f"--env=NODE_CPUS={cpus or ''}",
        *(f"--publish=127.0.0.1::{port}" for port in (API_PORT, PROMETHEUS_PORT, *NODE_PORTS)),
        NODE_IMAGE,
    ).strip()
    try:
        _docker("start", container)
        yield container
    finally:
        _docker("rm", "--force", "--volumes", container)


def _wait_on_node(cluster: Cluster, *command: str) -> None:
    def succeeds() -> bool:
        with suppress(CommandError):
            cluster.run(*command)
            return True
        if _docker("inspect", "--format={{.State.Running}}", cluster.container).strip() != "true":
            raise CommandError("the node stopped while it was starting")
        return False

    eventually(succeeds, f"`{' '.join(command)}` to succeed", timeout=120)


def _write_kubeconfig(cluster: Cluster) -> None:
    config = json.loads(cluster.kubectl("config", "view", "--raw", "--output=json"))
    config["clusters"][0]["cluster"]["server"] = f"https://{cluster.published(API_PORT)}"
    cluster.kubeconfig.touch(mode=0o600)
    cluster.kubeconfig.write_text(json.dumps(config))


def _docker(*arguments: str, stdin: str = "") -> str:
    result = subprocess.run(["docker", *arguments], input=stdin, capture_output=True, text=True)
    if result.returncode != 0:
        raise CommandError(f"docker {' '.join(arguments)}: {result.stderr.strip()}")
    return result.stdout


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), one_node_cluster(sys.argv[1:]) as cluster:
        print(f"export KUBECONFIG={cluster.kubeconfig}")
        print(f"# Node: docker exec -it {cluster.container[:12]} bash")
        print(f"# Prometheus: {cluster.prometheus_url}")
        for port in NODE_PORTS:
            print(f"# NodePort {port}: {cluster.url_of(port)}")
        print("# Ctrl-C removes the cluster.", flush=True)
        signal.pause()


if __name__ == "__main__":
    main()
