"""Tells from a series' labels whether it is of real requests, and whether they failed. No I/O."""

from collections.abc import Iterable, Mapping
from enum import Enum, auto
from fnmatch import fnmatchcase
from typing import NamedTuple

from trimtab.api.scrape import LabelMatch
from trimtab.metrics.pages.presets import Recipe

_ROUTE_LABELS = ("http_route", "http_target", "url_path", "uri", "url", "path", "route", "handler", "endpoint")
_HEALTH_ROUTES = frozenset(
    {"health", "healthz", "healthcheck", "health-check", "livez", "liveness", "ready", "readyz", "readiness", "metrics"}
    | {"health/live", "health/liveness", "health/ready", "health/readiness", "-/healthy", "-/ready"}
)
_HEALTH_TREES = ("actuator/", "q/health/", "q/metrics/", "healthz/", "grpc.health.v1.Health/")
_GRPC_LABELS = ("rpc_service", "rpc_method", "grpc_service", "grpc_method")


class Role(Enum):
    SERVED = auto()
    PROBED = auto()  # on a route that the kubelet probes, which may be one that users ask for too
    LEFT_OUT = auto()
    SCRAPE = auto()  # our own requests
    FOREIGN = auto()  # outside `include`


class Verdict(NamedTuple):
    series: int  # the same however its labels are ordered and spaced
    role: Role
    failed: bool | None  # None if it has no label that could say so
    has_route: bool


class Roles:
    def __init__(self, recipe: Recipe, probe_paths: Iterable[str]) -> None:
        self._recipe = recipe
        self._own_route, self._probed = _route(recipe.path), set(map(_route, probe_paths))
        asked_for = {match.label for match in recipe.include}  # a route that is included is no health check
        self._route_labels = [label for label in (*_ROUTE_LABELS, *_GRPC_LABELS) if label not in asked_for]

    def judge(self, labels: Mapping[str, str], *, of_histogram: bool) -> Verdict:
        telling = [match for match in self._recipe.failures if match.label in labels or "" in match.values]
        failed = any(_matches(match, labels) for match in telling) if telling else None
        has_route = any(labels.get(label, "UNKNOWN") != "UNKNOWN" for label in _ROUTE_LABELS)
        return Verdict(hash(frozenset(labels.items())), self._role(labels, of_histogram), failed, has_route)

    def _role(self, labels: Mapping[str, str], of_histogram: bool) -> Role:
        recipe = self._recipe
        # A gauge has fewer labels than its histogram.
        if not all(_matches(match, labels) for match in recipe.include if of_histogram or match.label in labels):
            return Role.FOREIGN
        routes = {_route(labels[label]) for label in self._route_labels if label in labels}
        if self._own_route and self._own_route in routes:
            return Role.SCRAPE
        if routes & _HEALTH_ROUTES or any(f"{route}/".startswith(_HEALTH_TREES) for route in routes):
            return Role.LEFT_OUT
        if any(_matches(match, labels) for match in recipe.exclude if of_histogram or match.label in labels):
            return Role.LEFT_OUT
        if routes & self._probed or any(_matches(match, labels) for match in recipe.probes):
            return Role.PROBED
        return Role.SERVED


def _route(path: str) -> str:
    """Frameworks differ on the slashes at its ends, and some put the method first."""
    return path.partition("?")[0].rpartition(" ")[2].strip("/")


def _matches(match: LabelMatch, labels: Mapping[str, str]) -> bool:
    """A bracket stands for itself, as in the route /users/[id]."""
    value = labels.get(match.label, "")
    return any(fnmatchcase(value, pattern.replace("[", "[[]")) for pattern in match.values)
