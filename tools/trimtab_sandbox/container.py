"""The sandbox's cluster alone, in a container, for services that run in containers of their own.

It starts as root with NET_ADMIN, takes the top of its network's addresses for its pods, and then drops to the
image's user. It writes each service's kubeconfig into a folder that they share.
"""

import asyncio
import fcntl
import os
import socket
import struct
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path

import cyclopts

from trimtab.runtime.jobs import until_first
from trimtab.runtime.shutdown import stop_requests
from trimtab_sandbox import binaries
from trimtab_sandbox.cluster import cluster_of
from trimtab_sandbox.control_plane import ControlPlane
from trimtab_sandbox.directory import Directory
from trimtab_sandbox.supervisor import Supervisor

_USER = 65532
_API_PORT = 6443
_GET_ADDRESS, _SET_ADDRESS, _GET_NETMASK, _SET_NETMASK = 0x8915, 0x8916, 0x891B, 0x891C  # from linux/sockios.h


async def main(*, state: Path, share: Path, host: str, nodes: int = 3, period: float = 5) -> None:
    """`host` is the name by which the other containers reach this one."""
    network = _take_addresses()
    os.setgroups([])
    os.setgid(_USER)
    os.setuid(_USER)

    async def serve() -> None:
        directory = Directory(state)
        plane = ControlPlane(directory.path, await binaries.kubernetes(print), "0.0.0.0", _API_PORT)
        with directory.claimed(os.getpid()):
            async with cluster_of(plane, Supervisor(state / "logs"), network, period) as cluster:
                await cluster.start(nodes)
                await cluster.admit_services(share, host)
                await cluster.start_controllers()
                directory.write(cluster.describe())
                print(f"The cluster is ready, with pods in {network}.")
                await asyncio.Future()

    with stop_requests() as stop:
        await until_first(stop.wait(), serve())


def _take_addresses() -> IPv4Network:
    """Docker gives out addresses from the bottom. A range on the loopback device makes all of it ours."""
    ours = IPv4Network(f"{_ioctl(_GET_ADDRESS, 'eth0')}/{_ioctl(_GET_NETMASK, 'eth0')}", strict=False)
    *_, top = ours.subnets(new_prefix=max(ours.prefixlen + 1, 22))
    _ioctl(_SET_ADDRESS, "lo:pods", top[1])
    _ioctl(_SET_NETMASK, "lo:pods", top.netmask)
    return top


def _ioctl(request: int, device: str, address: IPv4Address | None = None) -> IPv4Address:
    with socket.socket() as handle:
        argument = struct.pack("16sH2x4s16x", device.encode(), socket.AF_INET, address.packed if address else b"")
        return IPv4Address(fcntl.ioctl(handle, request, argument)[20:24])


cyclopts.run(main)
