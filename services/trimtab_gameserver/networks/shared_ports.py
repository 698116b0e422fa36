"""Chooses each server's ports on a load balancer that many share. The Services are the only record of who has which.

Replicas choose for different sets without asking each other, so two Services can be made with one port. Of those, the
one that has no address yet, or else the newer one, chooses again. A Service that players may be using never does.
"""

from collections import defaultdict
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from trimtab.api.core import Service
from trimtab.api.game import keys
from trimtab.api.meta import Key
from trimtab.errors import InputError

_NOT_CREATED = datetime.max.replace(tzinfo=UTC)


class Demand(NamedTuple):
    """So many ports of a range, all on one of the balancers."""

    balancers: tuple[str, ...]
    allowed: range
    size: int


class Listeners(NamedTuple):
    balancer: str
    ports: tuple[int, ...]

    def fit(self, demand: Demand) -> bool:
        within = all(port in demand.allowed for port in self.ports)
        return within and self.balancer in demand.balancers and len(self.ports) == demand.size


class _Claim(NamedTuple):
    listeners: Listeners
    has_address: bool = False
    created: datetime = _NOT_CREATED


class SharedPorts:
    def __init__(self) -> None:
        self._claims: dict[Key, _Claim] = {}
        self._holders: defaultdict[tuple[str, int], set[Key]] = defaultdict(set)

    def take(self, key: Key, demand: Demand) -> Listeners:
        """The ports that it has, or else the lowest free ones of the first balancer with room. Raises InputError."""
        if (held := self._claims.get(key)) and held.listeners.fit(demand) and not self._must_yield(key):
            return held.listeners
        for balancer in demand.balancers:
            free = (port for port in demand.allowed if self._holders.get((balancer, port), set()) <= {key})
            if len(ports := tuple(islice(free, demand.size))) == demand.size:
                self._set(key, _Claim(Listeners(balancer, ports)))
                return self._claims[key].listeners
        raise InputError(
            "spec.network.networkConf", "every port of PortRange is taken", "widen it, or add to Balancers"
        )

    def settle(self, key: Key, service: Service | None) -> None:
        """Count what the Service of this name really has."""
        if service is None or not (balancer := service.metadata.annotations.get(keys.BALANCER)):
            self._set(key, None)
            return
        listeners = Listeners(balancer, tuple(dict.fromkeys(each.port for each in service.spec.ports)))
        has_address = bool(service.status.load_balancer.ingress)
        self._set(key, _Claim(listeners, has_address, service.metadata.creation_timestamp or _NOT_CREATED))

    def rivals(self, key: Key) -> set[Key]:
        """The other Services that have one of its ports."""
        if (claim := self._claims.get(key)) is None:
            return set()
        balancer, ports = claim.listeners
        return {holder for port in ports for holder in self._holders[balancer, port]} - {key}

    def _must_yield(self, key: Key) -> bool:
        def precedence(holder: Key) -> tuple[bool, datetime, Key]:
            return not self._claims[holder].has_address, self._claims[holder].created, holder

        return not self._claims[key].has_address and min(self.rivals(key) | {key}, key=precedence) != key

    def _set(self, key: Key, claim: _Claim | None) -> None:
        if old := self._claims.pop(key, None):
            for port in old.listeners.ports:
                self._holders[old.listeners.balancer, port].discard(key)
                if not self._holders[old.listeners.balancer, port]:
                    del self._holders[old.listeners.balancer, port]
        if claim:
            self._claims[key] = claim
            for port in claim.listeners.ports:
                self._holders[claim.listeners.balancer, port].add(key)
