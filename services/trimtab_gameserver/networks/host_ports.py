"""Chooses host ports. Numbers repeat across pods, and the scheduler keeps those on different nodes."""

import heapq
from collections import Counter

from trimtab.api.meta import Key
from trimtab.api.pod import Pod
from trimtab.errors import InputError


def port_range(text: str, place: str) -> range:
    first, _, last = text.partition("-")
    if not (text.isascii() and first.isdecimal() and last.isdecimal() and 0 < int(first) <= int(last) < 65536):
        raise InputError(place, f"{text[:40]!r} is not a range of ports", "write it as 8000-9000")
    return range(int(first), int(last) + 1)


class HostPorts:
    def __init__(self, allowed: range) -> None:
        self._allowed = allowed
        self._uses: Counter[int] = Counter()
        self._of: dict[Key, set[int]] = {}

    def take(self, key: Key, count: int) -> list[int]:
        """The least used numbers. They count as used at once, since pods are created side by side."""
        if count > len(self._allowed):
            raise InputError("spec.network.networkConf", f"a pod needs {count} host ports, and fewer are allowed")
        self._set(key, set())
        ports = heapq.nsmallest(count, self._allowed, key=self._uses.__getitem__)
        self._set(key, set(ports))
        return ports

    def settle(self, key: Key, pod: Pod | None) -> None:
        """Count what the pod of this name really has."""
        containers = pod.spec.containers if pod and not pod.finished else ()
        self._set(key, {port.host_port for container in containers for port in container.ports if port.host_port})

    def _set(self, key: Key, ports: set[int]) -> None:
        self._uses.subtract(self._of.pop(key, ()))
        if ports:
            self._of[key] = ports
            self._uses.update(ports)
