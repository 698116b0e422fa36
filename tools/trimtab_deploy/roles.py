"""Every service, in the order of the loop."""

from trimtab.api.game import kinds as game
from trimtab.api.horizontal import kinds as horizontal
from trimtab.api.schema import Json
from trimtab_agent.role import ROLE as AGENT
from trimtab_aggregator.role import ROLE as AGGREGATOR
from trimtab_collector.role import ROLE as COLLECTOR
from trimtab_console.role import ROLE as CONSOLE
from trimtab_contention.role import ROLE as CONTENTION
from trimtab_gameserver.role import ROLE as GAMESERVER
from trimtab_horizontal.role import ROLE as HORIZONTAL
from trimtab_recommender.role import ROLE as RECOMMENDER
from trimtab_resizer.role import ROLE as RESIZER
from trimtab_simulator.role import ROLE as SIMULATOR
from trimtab_watcher.role import ROLE as WATCHER

OPTIONAL = (HORIZONTAL, GAMESERVER, SIMULATOR, CONSOLE)
ROLES = (WATCHER, COLLECTOR, RECOMMENDER, CONTENTION, RESIZER, AGGREGATOR, *OPTIONAL)
WITH_AGENT = (AGENT, *ROLES)  # the others run as replicas that share leases

_SERVED = {HORIZONTAL.name: horizontal.DEFINITIONS, GAMESERVER.name: game.DEFINITIONS}


def for_chart() -> Json:
    """Each service's rules for everywhere and for the managed namespaces, its ports, and the APIs that it serves."""
    return {
        role.name: {
            "cluster": [permission.rule() for permission in role.permissions if permission.cluster_wide],
            "namespaced": [permission.rule() for permission in role.permissions if not permission.cluster_wide],
            "ports": {port.name: port.number for port in role.ports},
            "groups": sorted({definition.kind.group for definition in _SERVED.get(role.name, ())}),
        }
        for role in ROLES
    }
