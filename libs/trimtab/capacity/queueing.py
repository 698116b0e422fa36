"""The queue that stands for a pod, and its two inverses.

A request needs `service` seconds of one core. Together the requests need `demand` cores, of the pod's `cores`.
"""

import numpy as np

from trimtab.capacity.columns import Floats
from trimtab.capacity.elementwise import (
    maximum,
    minimum,
    where,
)


def cpu_time(cores: Floats, demand: Floats, service: Floats) -> Floats:
    """How long a request spends running and waiting to run."""
    utilisation = minimum(demand / cores, 0.99)
    slowdown: Floats = 1 / minimum(cores, 1) + utilisation / (cores * (1 - utilisation))
    return service * slowdown


def cores_for(demand: Floats, service: Floats, slack: Floats) -> Floats:
    """The size at which `cpu_time` is `service + slack`."""
    under_one_core = demand + service / (service + slack)
    over_one_core = (demand + np.sqrt(demand**2 + 4 * service * demand / slack)) / 2
    return where(under_one_core <= 1, under_one_core, over_one_core)


def cost_explaining(response_time: Floats, rate: Floats, cores: Floats) -> Floats:
    """The CPU per request at which `cpu_time` is the whole response time. Any other delay makes it too high."""
    parallel = maximum(cores, 1)
    linear = cores * (parallel + response_time * rate)
    constant = response_time * cores**2
    root: Floats = np.sqrt(linear**2 + 4 * rate * (1 - parallel) * constant)
    return 2 * constant / (linear + root)
