"""`trimtab sandbox up`, `down` and `sdk`."""

import asyncio
import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from trimtab.api.meta import Key
from trimtab.errors import InputError, UnavailableError
from trimtab.kube.client import Kube
from trimtab.kube.settings import KubeSettings
from trimtab.runtime.jobs import until_first
from trimtab.runtime.shutdown import stop_requests
from trimtab_cli.output import Output, print_json, progress
from trimtab_sandbox import binaries
from trimtab_sandbox.directory import Description, Directory
from trimtab_sandbox.sandbox import Options, Sandbox
from trimtab_sandbox.sdk_sidecar import sidecar_arguments

_STOP_SECONDS = 30

Folder = Annotated[Path, Parameter(name="--dir", help="Where the sandbox keeps its state, logs and sandbox.json.")]


async def up(*, folder: Folder, options: Options = Options(), detach: bool = False, output: Output = "table") -> None:
    """Start a real control plane, NATS, virtual nodes and every service, as local processes.

    Args:
        detach: Return once all is ready, and leave it running. Otherwise it runs until Ctrl-C.
    """

    async def serve() -> None:
        async with Sandbox(folder, options, progress) as sandbox:
            _announce(sandbox.describe(), output)
            await asyncio.Future()

    with stop_requests() as stop:
        await until_first(stop.wait(), _detach(Directory(folder), options, output) if detach else serve())


def down(*, folder: Folder, output: Output = "table") -> None:
    """Stop a sandbox and all its processes. Its folder stays, and `up` resumes from it."""
    directory = Directory(folder)
    if not folder.is_dir():
        raise InputError(str(folder), "no such folder", "give the --dir that `sandbox up` was given")
    if (pid := directory.owner()) is not None:
        os.kill(pid, signal.SIGTERM)
        deadline = time.monotonic() + _STOP_SECONDS
        while directory.owner() == pid:
            if time.monotonic() > deadline:
                os.kill(pid, signal.SIGKILL)  # its children die with it
            time.sleep(0.1)
    if output == "json":
        print_json({"stopped": pid is not None})
    else:
        print("The sandbox has stopped." if pid else "No sandbox is running there.")


async def sdk(server: str, *, folder: Folder, namespace: Annotated[str, Parameter(alias="-n")] = "default") -> None:
    """Run the Agones SDK's sidecar of one virtual pod here, so that a game on this machine can be that server.

    AGONES_SDK_GRPC_PORT and AGONES_SDK_HTTP_PORT move its ports.

    Args:
        server: The name of a GameServer, such as lobby-0.
    """
    directory = Directory(folder)
    if not folder.is_dir() or directory.owner() is None:
        raise InputError(str(folder), "no sandbox is running there", "give the --dir that `sandbox up` was given")
    async with Kube(KubeSettings(kubeconfig=directory.read().kubeconfig), "trimtab") as kube:
        arguments = await sidecar_arguments(kube, Key(namespace, server), directory.path / "pki")
    os.execv(sys.executable, [sys.executable, "-m", "trimtab_cli", *arguments])


async def _detach(directory: Directory, options: Options, output: Output) -> None:
    """Run `sandbox up` in a session of its own, and pass on what it says until it is ready."""
    options.pod_network()
    options.roles()
    binaries.kubernetes_version(options.kubernetes_version)
    directory.prepare()
    directory.description.unlink(missing_ok=True)
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in asdict(options).items() if value is not None]
    log = directory.path / "sandbox.log"
    with log.open("w") as sink:
        command = [sys.executable, "-m", "trimtab_cli", "sandbox", "up", f"--dir={directory.path}", *flags]
        child = subprocess.Popen(  # noqa: ASYNC220 - asyncio would kill its own subprocess when we exit
            command, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=sink, start_new_session=True
        )
    try:
        with log.open() as said:
            while not directory.description.exists():
                ended = child.poll() is not None
                for line in said.read().splitlines():
                    if line.startswith("trimtab: "):
                        raise UnavailableError(line.removeprefix("trimtab: "))
                    progress(line)
                if ended:
                    raise UnavailableError(f"the sandbox stopped before it was ready; see {log}")
                await asyncio.sleep(0.1)
    except BaseException:
        child.terminate()
        with suppress(subprocess.TimeoutExpired):
            child.wait(_STOP_SECONDS)
        raise
    _announce(directory.read(), output)


def _announce(description: Description, output: Output) -> None:
    if output == "json":
        print_json(description)
        return
    if description.console:
        print(f"# The console is at {description.console}")
    print("# The sandbox is ready. To use it:")
    print(f"export KUBECONFIG={shlex.quote(description.kubeconfig)}")
    print(f"export TRIMTAB_NATS_URL={description.nats}")
    print(f'export PATH={shlex.quote(description.bin)}:"$PATH"', flush=True)
