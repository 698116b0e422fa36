"""Cgroup trees in a folder, for the agent to read.

Those in `tests/unit/agent/recorded` are a kernel's. The others are made here, and the paths of their layouts are
written from the sources of the kubelet, containerd, CRI-O and crun.
"""

import json
import re
import shutil
from pathlib import Path
from typing import NamedTuple

RECORDED = Path(__file__).parent / "unit" / "agent" / "recorded"
MIB = 2**20
_BURSTABLE = "kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{uid_}.slice"
_KIND = (
    "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice/kubelet-kubepods-burstable-pod{uid_}.slice"
)


class Layout(NamedTuple):
    pod: str
    container: str
    decoys: tuple[str, ...] = ()
    subgroup: str = ""


LAYOUTS = {
    "systemd, containerd": Layout(_BURSTABLE, "cri-containerd-{id}.scope"),
    "systemd, containerd, Guaranteed": Layout("kubepods.slice/kubepods-pod{uid_}.slice", "cri-containerd-{id}.scope"),
    "systemd, CRI-O": Layout(_BURSTABLE, "crio-{id}.scope", ("crio-conmon-{id}.scope", "crio-{id}")),
    "systemd, CRI-O, crun": Layout(_BURSTABLE, "crio-{id}.scope", ("crio-conmon-{id}.scope",), "container"),
    "systemd, cri-dockerd": Layout(_BURSTABLE, "docker-{id}.scope"),
    "cgroupfs, containerd": Layout("kubepods/besteffort/pod{uid}", "{id}"),
    "cgroupfs, containerd, Guaranteed": Layout("kubepods/pod{uid}", "{id}"),
    "cgroupfs, CRI-O": Layout("kubepods/burstable/pod{uid}", "crio-{id}", ("crio-conmon-{id}",)),
    "kind": Layout(_KIND, "cri-containerd-{id}.scope"),
    "kind, from its host": Layout(f"docker/{'d' * 64}/{_KIND}", "cri-containerd-{id}.scope"),
    "a static pod": Layout("kubepods/burstable/pod0123456789abcdef0123456789abcdef", "{id}"),
    "mixed drivers": Layout("system.slice/containerd.service", "kubepods-pod{uid_}.slice:cri-containerd:{id}"),
}


def unpack(name, root):
    """A recorded tree."""
    for path, text in json.loads((RECORDED / f"{name}.json").read_text()).items():
        _write(root / path, text)


class Group:
    """One cgroup, with figures in seconds, cores and bytes."""

    def __init__(self, tree, path):
        self._tree, self._path = tree, path
        self.figures = dict.fromkeys(("cpu", "periods", "throttled", "throttled_seconds", "cpu_wait", "memory_wait"), 0)
        self.set(quota=None, memory_limit=None, anon=50 * MIB, active=0, inactive=0, oom_kills=0)

    def add(self, **amounts):
        self.set(**{name: self.figures[name] + amount for name, amount in amounts.items()})

    def set(self, **figures):
        self.figures |= figures
        files = _v2(**self.figures) if self._tree.version == 2 else _v1(**self.figures)
        for name, text in files.items():
            if self._tree.has_pressure or not name.endswith(".pressure"):
                _write(self.file(name), text)

    def file(self, name):
        controller = {"cpu": "cpu,cpuacct", "cpuacct": "cpu,cpuacct", "memory": "memory"}[name.partition(".")[0]]
        mount = "" if self._tree.version == 2 else "unified" if name.endswith(".pressure") else controller
        return self._tree.root / mount / self._path / name

    def remove(self):
        for name in ("cpu.stat", "memory.stat", "cpu.pressure"):
            shutil.rmtree(self.file(name).parent, ignore_errors=True)


class Groups(NamedTuple):
    pod: Group
    container: Group
    subgroup: Group | None


class FakeTree:
    def __init__(self, root, version=2, *, has_pressure=True):
        self.root, self.version, self.has_pressure = root, version, has_pressure
        _write(root / ("cgroup.controllers" if version == 2 else "cpu,cpuacct/cpu.shares"), "")

    def add(self, id_, layout=LAYOUTS["systemd, containerd"]):
        uid = f"{id_[:8]}-1111-2222-3333-444444444444"
        names = {"id": id_, "uid": uid, "uid_": re.sub("-", "_", uid)}
        pod = layout.pod.format(**names)
        for decoy in layout.decoys:
            Group(self, f"{pod}/{decoy.format(**names)}")
        container = f"{pod}/{layout.container.format(**names)}"
        subgroup = Group(self, f"{container}/{layout.subgroup}") if layout.subgroup and self.version == 2 else None
        return Groups(Group(self, pod), Group(self, container), subgroup)


def _write(path, text):
    """In one step, since an agent may be reading."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.with_name("new").write_text(text)
    path.with_name("new").replace(path)


def _keyed(**fields):
    return "".join(f"{key} {round(value)}\n" for key, value in fields.items())


def _pressures(cpu_wait, memory_wait):
    text = "some avg10=0.00 avg60=0.00 avg300=0.00 total={}\nfull avg10=0.00 avg60=0.00 avg300=0.00 total=0\n"
    return {
        "cpu.pressure": text.format(round(cpu_wait * 1e6)),
        "memory.pressure": text.format(round(memory_wait * 1e6)),
    }


def _v2(cpu, periods, throttled, throttled_seconds, quota, memory_limit, anon, active, inactive, oom_kills, **waits):
    return _pressures(**waits) | {
        "cpu.stat": _keyed(
            usage_usec=cpu * 1e6, nr_periods=periods, nr_throttled=throttled, throttled_usec=throttled_seconds * 1e6
        ),
        "cpu.max": f"{round(quota * 1e5) if quota else 'max'} 100000\n",
        "cpu.weight": "39\n",
        "memory.current": f"{anon + active + inactive}\n",
        "memory.max": f"{memory_limit or 'max'}\n",
        "memory.stat": _keyed(anon=anon, file=active + inactive, inactive_file=inactive, active_file=active),
        "memory.events": _keyed(low=0, high=0, max=0, oom=oom_kills, oom_kill=oom_kills),
    }


def _v1(cpu, periods, throttled, throttled_seconds, quota, memory_limit, anon, active, inactive, oom_kills, **waits):
    return _pressures(**waits) | {
        "cpuacct.usage": f"{round(cpu * 1e9)}\n",
        "cpu.stat": _keyed(nr_periods=periods, nr_throttled=throttled, throttled_time=throttled_seconds * 1e9),
        "cpu.cfs_quota_us": f"{round(quota * 1e5) if quota else -1}\n",
        "cpu.cfs_period_us": "100000\n",
        "cpu.shares": "1024\n",
        "memory.usage_in_bytes": f"{anon + active + inactive}\n",
        "memory.limit_in_bytes": f"{memory_limit or 9223372036854771712}\n",
        "memory.stat": _keyed(total_rss=anon, total_inactive_file=inactive, total_active_file=active),
        "memory.oom_control": _keyed(oom_kill_disable=0, under_oom=0, oom_kill=oom_kills),
    }
