"""Runs in the machine, which has one CPU: puts loads into cgroups, and judges what an unprivileged agent prints."""

import json
import platform
import subprocess
import sys
from pathlib import Path

ROOT = Path("/sys/fs/cgroup")
MIB = 2**20
SPIN = "while :; do :; done"
RECORDED = (
    "cgroup.controllers",
    "cpu.stat",
    "cpu.max",
    "cpu.weight",
    "cpu.pressure",
    "memory.current",
    "memory.max",
    "memory.stat",
    "memory.events",
    "memory.pressure",
)
BURSTABLE = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid}.slice"
PATHS = {
    "limited": BURSTABLE + "/cri-containerd-{id}.scope",
    "crun": BURSTABLE + "/crio-{id}.scope/container",
    "pod": "kubepods/burstable/pod{uid}/{id}",
    "crowded": "kubepods/pod{uid}/crio-{id}",
    "neighbour": "kubepods/pod{uid}/{id}",
    "memory": "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-pod{uid}.slice/cri-containerd-{id}.scope",
}
IDS = {name: str(number) * 64 for number, name in enumerate(PATHS, 1)}
FOLDERS = {name: ROOT / path.format(id=IDS[name], uid=IDS[name][:32]) for name, path in PATHS.items()}


def make_cgroups():
    for folder in FOLDERS.values():
        folder.mkdir(parents=True)
        for parent in reversed(folder.parents[: len(folder.relative_to(ROOT).parts)]):
            (parent / "cgroup.subtree_control").write_text("+cpu +memory")
    for folder in (FOLDERS["limited"], FOLDERS["crun"], FOLDERS["pod"].parent):
        (folder / "cpu.max").write_text("10000 100000")
    (FOLDERS["memory"] / "memory.max").write_text(str(32 * MIB))


def start(name, script):
    return subprocess.Popen(["/bin/sh", "-c", f"echo $$ >{FOLDERS[name]}/cgroup.procs; {script}"])


def stop(*processes):
    for process in processes:
        process.kill()
        process.wait()


class Agent:
    def __init__(self):
        Path("/host").mkdir()
        subprocess.run(f"mount --bind {ROOT} /host && mount -o remount,bind,ro /host", shell=True, check=True)
        command = [sys.executable, "-m", "trimtab_cli", "run", "agent", "--print", "--cgroup-root=/host"]
        with Path("/tmp/log").open("w") as log:
            self._process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, user=65532, group=65532)

    def listen(self, reports):
        """The last report's usage, and the first urgent one's, by container."""
        last, urgent = {}, {}
        while reports:
            message = json.loads(self._process.stdout.readline() or sys.exit(Path("/tmp/log").read_text()))
            by_id = {each["id"]: each.get("usage") for each in message.get("containers", ())}
            found = {name: by_id[id_] for name, id_ in IDS.items() if id_ in by_id}
            if message.get("urgent"):
                urgent = found | urgent
            else:
                last, reports = found, reports - 1
        return last, urgent


def claims(has_pressure):
    agent = Agent()
    usage, urgent = agent.listen(4)
    yield "it finds every container, and none stalls", (len(usage), urgent) == (len(IDS), {}), len(usage)

    spinning = [start(name, SPIN) for name in ("limited", "crun", "pod")]
    usage, urgent = agent.listen(4)
    for name, where in (("limited", "its own"), ("crun", "crun's subgroup's"), ("pod", "its pod's")):
        seen = usage[name]
        holds = name in urgent and seen["quota"] == 0.1 and seen["throttled"] > 0.7 and 0.05 < seen["cores"] < 0.15
        yield f"a loop behind {where} quota of 100m is told at once", holds, seen
    (FOLDERS["limited"] / "cpu.max").write_text("20000 100000")
    usage, urgent = agent.listen(4)
    yield (
        "and again only after a resize",
        {name: each["quota"] for name, each in urgent.items()} == {"limited": 0.2},
        urgent,
    )
    stop(*spinning)

    agent.listen(2)
    spinning = [start(name, SPIN) for name in ("crowded", "neighbour")]
    usage, urgent = agent.listen(4)
    seen = usage["crowded"]
    waits = seen.get("cpuPressure", 0) > 0.4 if has_pressure else "cpuPressure" not in seen
    holds = "crowded" in urgent and waits and "throttled" not in seen and seen["nodeBusy"] > 0.95
    yield "two loops on one CPU are crowded, not throttled", holds, seen
    stop(*spinning)

    start("memory", "dd if=/dev/zero of=/dev/held bs=1M count=16 2>/dev/null").wait()
    seen = agent.listen(2)[0]["memory"]
    yield "16 MiB of shared memory is need", 16 * MIB <= seen["memoryNeeded"] <= 20 * MIB, seen
    start("memory", "exec tail /dev/zero").wait()
    usage, urgent = agent.listen(3)
    yield "an OOM kill is told at once", "memory" in urgent and usage["memory"]["oomKills"] >= 1, usage["memory"]

    tree.update(record())
    FOLDERS["neighbour"].rmdir()
    usage, _ = agent.listen(3)
    yield "a cgroup that vanishes holds no other", [name for name in IDS if not usage.get(name)] == ["neighbour"], ""
    log = Path("/tmp/log").read_text()
    yield "a lack of pressure files is named once", log.count("no pressure files") == (not has_pressure), log.strip()


def record():
    """The files of three containers and their pods."""
    folders = [FOLDERS["limited"], FOLDERS["limited"].parent, FOLDERS["memory"], FOLDERS["memory"].parent]
    folders += [FOLDERS["crun"], *FOLDERS["crun"].parents[:2]]
    files = [ROOT / RECORDED[0], *(file for folder in folders for name in RECORDED[1:] for file in folder.glob(name))]
    return {str(file.relative_to(ROOT)): file.read_text() for file in files}


tree = {}
make_cgroups()
found = list(claims(has_pressure=Path("/proc/pressure").exists()))
print("RESULT", json.dumps({"kernel": platform.release(), "claims": found, "tree": tree}), flush=True)
