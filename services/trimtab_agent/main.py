"""The agent. It has no `Service`, whose leases, cache and Kubernetes client would be paid for on every node."""

import asyncio
import resource
import socket

import msgspec
import uvloop

from trimtab.bus.connection import Bus
from trimtab.errors import InputError
from trimtab.messages.agents import AssignedContainer, Assignment, NodeReadings
from trimtab.runtime.address import host_and_port
from trimtab.runtime.health import health_app, serving
from trimtab.runtime.jobs import until_first
from trimtab.runtime.shutdown import stop_requests
from trimtab.runtime.telemetry import VERSION, configure_logs, log
from trimtab_agent.agent import Agent
from trimtab_agent.link import Link
from trimtab_agent.node import WatchedNode
from trimtab_agent.role import ROLE
from trimtab_agent.settings import AgentSettings
from trimtab_agent.tree import Tree, find_containers, tree_at


def main(*, settings: AgentSettings = AgentSettings()) -> None:
    """Read one node's cgroups each second."""
    configure_logs(ROLE.name, settings.log_level)
    if not (settings.node or settings.print):
        raise InputError("--node", "it is missing", "name the Node that the agent runs on, or pass --print")
    tree = tree_at(settings.cgroup_root)
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))  # it keeps some 15 open for each container
    uvloop.run(_print(settings, tree) if settings.print else _serve(settings, tree))


async def _serve(settings: AgentSettings, tree: Tree) -> None:
    host, port = host_and_port(settings.listen, "--listen")
    link = Link(Bus(settings, ROLE.name), settings.node)
    agent = Agent(settings.node, WatchedNode(tree, settings.proc_root), link.publish)
    with stop_requests() as stop:
        async with serving(health_app(link.unready), host, port) as port:
            log.info(
                "started", version=VERSION, node=settings.node, cgroups=f"v{tree.version}", listen=f"{host}:{port}"
            )
            await until_first(stop.wait(), link.receive(agent.assign), link.log_outages(), agent.run())
    log.info("stopped")


async def _print(settings: AgentSettings, tree: Tree) -> None:
    async def publish(readings: NodeReadings) -> None:
        print(msgspec.json.encode(readings).decode(), flush=True)

    async def assign_all() -> None:
        while True:
            found = (AssignedContainer(id_, place.container) for id_, place in find_containers(tree).items())
            agent.assign(Assignment(period=1, due=0, containers=tuple(found)))
            await asyncio.sleep(5)

    agent = Agent(settings.node or socket.gethostname(), WatchedNode(tree, settings.proc_root), publish)
    with stop_requests() as stop:
        await until_first(stop.wait(), assign_all(), agent.run())
