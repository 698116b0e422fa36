"""Boots a kernel with cgroup v2 under qemu, and runs `guest.py` in it. Exits with 1 if the agent misreads a load.

It needs Debian's qemu-system-x86, busybox-static and cpio, and a kernel such as linux-image-cloud-amd64's.
"""

import argparse
import importlib
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib.metadata import distribution
from pathlib import Path

_GUEST = Path(__file__).with_name("guest.py")
_INIT = """#!/bin/busybox sh
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp
mount -t proc proc /proc; mount -t sysfs sys /sys; mount -t devtmpfs dev /dev; mount -t cgroup2 cgroup2 /sys/fs/cgroup
PYTHONHOME={home} PYTHONPATH=/packages {python} /guest.py
poweroff -f
"""


def build_root(root: Path) -> None:
    """This Python, and the packages that the agent imports."""
    for module in ("trimtab_cli.main", "trimtab_agent.main"):
        importlib.import_module(module)
    stdlib, python = Path(sysconfig.get_path("stdlib")), Path(sys.executable).resolve()
    unused = shutil.ignore_patterns("site-packages", "test", "idlelib", "config-*", "*.opt-?.pyc")
    shutil.copytree(stdlib, root / stdlib.relative_to("/"), ignore=unused)
    (packages := root / "packages").mkdir()
    for name in {name.partition(".")[0] for name in sys.modules} - sys.stdlib_module_names - {"__main__", "tests"}:
        module = sys.modules.get(name)
        for folder in getattr(module, "__path__", ()):
            shutil.copytree(folder, packages / name, dirs_exist_ok=True)
        if not hasattr(module, "__path__") and (file := getattr(module, "__file__", None)):
            shutil.copy2(file, packages)
    for name in ("trimtab", "opentelemetry-api", "opentelemetry-sdk", "nats-py"):  # their metadata is read
        installed = distribution(name)
        (folder := packages / f"{name.replace('-', '_')}-{installed.version}.dist-info").mkdir()
        for file in ("METADATA", "entry_points.txt"):
            (folder / file).write_text(installed.read_text(file) or "")

    linked = subprocess.run(["ldd", python, *root.rglob("*.so")], capture_output=True, text=True).stdout
    libraries = {
        word for line in linked.splitlines() if line.startswith("\t") for word in line.split() if word[0] == "/"
    }
    for file in (python, *map(Path, libraries)):
        if not file.is_relative_to(root):
            (root / file.parent.relative_to("/")).mkdir(parents=True, exist_ok=True)
            shutil.copy(file, root / file.relative_to("/"))
    (root / "bin").mkdir(exist_ok=True)
    shutil.copy(shutil.which("busybox") or "busybox", root / "bin")
    shutil.copy(_GUEST, root)
    (root / "init").write_text(_INIT.format(home=sys.base_prefix, python=python))
    (root / "init").chmod(0o755)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.qemu", description=__doc__)
    parser.add_argument("kernel", type=Path, help="a vmlinuz for x86-64")
    parser.add_argument("--record", type=Path, metavar="FILE", help="keep the guest's cgroup tree here, as JSON")
    parser.add_argument("--no-pressure", action="store_true", help="boot with psi=0")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root, image = Path(folder, "root"), Path(folder, "initramfs")
        build_root(root)
        with image.open("wb") as output:
            names = "\n".join(str(path.relative_to(root)) for path in root.rglob("*")).encode()
            subprocess.run(
                ["cpio", "--create", "--format=newc", "--quiet"], input=names, stdout=output, cwd=root, check=True
            )
        options = f"console=ttyS0 loglevel=1 panic=-1 psi={int(not arguments.no_pressure)}"
        machine = ["qemu-system-x86_64", "-accel", "tcg", "-m", "1024", "-nographic", "-no-reboot", "-nic", "none"]
        boot = ["-kernel", arguments.kernel, "-initrd", image, "-append", options]
        console = subprocess.run(
            [*machine, *boot], stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=900
        ).stdout
    _, found, result = console.partition("RESULT ")
    if not found:
        print(console[-4000:])
        return 1
    outcome = json.loads(result.splitlines()[0])
    print(f"Linux {outcome['kernel']}")
    for claim, holds, seen in outcome["claims"]:
        print(f"{'ok  ' if holds else 'FAIL'} {claim}: {seen}")
    if arguments.record:
        arguments.record.write_text(json.dumps(outcome["tree"], indent=1, sort_keys=True) + "\n")
    return 0 if all(holds for _, holds, _ in outcome["claims"]) else 1


if __name__ == "__main__":
    sys.exit(main())
