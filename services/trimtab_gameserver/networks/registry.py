"""Finds the class of a networkType."""

import importlib
import pkgutil
from collections.abc import Sequence

from trimtab.api.game.server_set import NetworkSpec
from trimtab.errors import InputError
from trimtab_gameserver.networks import types
from trimtab_gameserver.networks.network import Network, Parameters

for _module in pkgutil.iter_modules(types.__path__):
    importlib.import_module(f"{types.__name__}.{_module.name}")

TYPES = {each.type: each for each in Network.__subclasses__()}


class UnsupportedNetworkError(InputError):
    pass


def network_of(spec: NetworkSpec, containers: Sequence[str]) -> Network:
    if (chosen := TYPES.get(spec.network_type)) is None:
        remedy = f"use one of {', '.join(sorted(TYPES))}. Kubernetes-LoadBalancer reaches a cloud's load balancers"
        raise UnsupportedNetworkError("spec.network.networkType", f"{spec.network_type} is not supported", remedy)
    given = Parameters(spec.network_conf)
    for name, parameter in given:
        if name not in chosen.parameters:
            raise parameter.error(
                f"{chosen.type} has no parameter {name[:60]!r}", f"use {', '.join(chosen.parameters)}"
            )
    return chosen(given, containers)
