"""The agent's settings. Each field is a flag and a TRIMTAB_ environment variable."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cyclopts import Parameter

from trimtab.bus.connection import BusSettings


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class AgentSettings(BusSettings):
    node: str = ""
    """The name of the Node that it runs on."""
    cgroup_root: Path = Path("/sys/fs/cgroup")
    """Where the node's cgroup tree is mounted."""
    proc_root: Path = Path("/proc")
    """Where `stat` tells how busy the node is."""
    print: bool = False
    """Use no bus. Print the readings of every container in the tree, as a line of JSON each second."""
    listen: str = "127.0.0.1:0"
    """HOST:PORT for /healthz, /readyz and /metrics. Port 0 takes a free one, which is logged."""
    log_level: Literal["debug", "info", "warning", "error"] = "info"
    """The least severe level that is logged."""
