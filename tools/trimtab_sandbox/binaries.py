"""Finds the servers' programs, and fetches them into the user's cache on first use. No root is needed."""

import asyncio
import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from platformdirs import user_cache_path

from trimtab.errors import InputError, UnavailableError

_KUBERNETES_VERSION = "1.34"
_OLDEST_MINOR = 33
_HELM_VERSION = "3.19.0"

Progress = Callable[[str], None]


def runs_here() -> bool:
    """conda-forge builds the control plane for one platform only."""
    return "TRIMTAB_KUBERNETES_BIN" in os.environ or (sys.platform, platform.machine()) == ("linux", "x86_64")


def kubernetes_version(chosen: str | None = None) -> str:
    """The one that was chosen, or the environment's, or the default."""
    version = chosen or os.environ.get("TRIMTAB_KUBERNETES_VERSION") or _KUBERNETES_VERSION
    place = "--kubernetes-version" if chosen else "TRIMTAB_KUBERNETES_VERSION"
    parts = re.fullmatch(r"v?1\.([0-9]{1,3})(\.[0-9]{1,3})?", version)
    if parts is None or int(parts[1]) < _OLDEST_MINOR:
        cause = f"{version[:40]!r} is not a version from 1.{_OLDEST_MINOR} on"
        raise InputError(place, cause, "write one such as 1.33 or 1.33.4")
    if chosen and os.environ.get("TRIMTAB_KUBERNETES_BIN"):
        raise InputError(place, "TRIMTAB_KUBERNETES_BIN already names the programs", "leave out one of the two")
    return version.removeprefix("v")


async def kubernetes(progress: Progress, version: str | None = None) -> Path:
    """The folder that holds etcd, the control plane and kubectl."""
    version = kubernetes_version(version)
    if folder := os.environ.get("TRIMTAB_KUBERNETES_BIN"):
        return Path(folder)
    if not runs_here():
        raise UnavailableError("the sandbox needs Linux on x86-64; here, use `make demo` or `docker compose up`")
    packages = (f"kubernetes-server={version}", f"kubernetes-client={version}", "etcd")
    return await from_conda_forge(f"kubernetes-{version}", packages, progress)


async def helm(progress: Progress) -> Path:
    """One version, so that the plain YAML comes out the same everywhere."""
    return await from_conda_forge(f"helm-{_HELM_VERSION}", (f"kubernetes-helm={_HELM_VERSION}",), progress) / "helm"


async def from_conda_forge(name: str, packages: tuple[str, ...], progress: Progress) -> Path:
    async with _cached(name) as (prefix, present):
        if not present:
            import rattler

            progress(f"Downloading {', '.join(packages)} from conda-forge (once)")
            try:
                virtual = rattler.VirtualPackage.detect()
                records = await rattler.solve(["conda-forge"], packages, virtual_packages=virtual)
                await rattler.install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)
            except Exception as error:  # its exceptions share no base class
                raise UnavailableError(
                    f"cannot fetch {name} from conda-forge: {' '.join(str(error).split())}"
                ) from error
        return prefix / "bin"


async def from_debian(name: str, progress: Progress, package: str = "") -> Path:
    """A program that is installed, or else the one in Debian's package, which is by default of the same name."""
    package = package or name
    if found := shutil.which(name, path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"])):
        return Path(found)
    async with _cached(package) as (prefix, present):
        if not present:
            if not shutil.which("apt-get"):
                raise UnavailableError(f"{name} is not on PATH; install it with: {_install_command(package)}")
            progress(f"Downloading Debian's {package} (once)")
            await asyncio.to_thread(_unpack, package, prefix)
        return next(prefix.glob(f"usr/*bin/{name}"))


def _unpack(package: str, prefix: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:

        def run(*command: str | Path) -> subprocess.CompletedProcess[str]:
            return subprocess.run(command, cwd=scratch, capture_output=True, text=True, check=False)

        if run("apt-get", "download", package).returncode:
            # The machine has no package lists, or old ones. Fetch our own, where a user may write.
            Path(scratch, "lists", "partial").mkdir(parents=True)
            private = ("-o", f"Dir::State::Lists={scratch}/lists", "-o", f"Dir::Cache={scratch}/cache")
            run("apt-get", *private, "update")
            run("apt-get", *private, "download", package)
        archive = next(Path(scratch).glob("*.deb"), None)
        if archive is None or run("dpkg", "--extract", archive, prefix).returncode:
            raise UnavailableError(f"apt could not fetch {package}; install it with: {_install_command(package)}")


def _install_command(name: str) -> str:
    managers = {
        "apt-get": "sudo apt-get install",
        "dnf": "sudo dnf install",
        "apk": "sudo apk add",
        "pacman": "sudo pacman -S",
    }
    return next(
        (f"{command} {name}" for tool, command in managers.items() if shutil.which(tool)), f"brew install {name}"
    )


@asynccontextmanager
async def _cached(name: str) -> AsyncIterator[tuple[Path, bool]]:
    """A folder in the cache, and whether it is complete. One caller at a time may fill it."""
    root = user_cache_path("trimtab", ensure_exists=True)
    prefix = root / name
    with (root / f"{name}.lock").open("w") as lock:
        while True:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:  # the holder may be another task of this loop, so waiting must not block it
                await asyncio.sleep(0.1)
        present = (prefix / ".complete").exists()
        if not present:
            shutil.rmtree(prefix, ignore_errors=True)
        yield prefix, present
        if not present:
            (prefix / ".complete").touch()
