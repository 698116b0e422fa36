"""What the lab runs, and what happens to it. No I/O.

Times are seconds from the moment that the load starts. A scene leaves its pods minutes to shrink before its event.
The events are staggered, and a scene ends when it has shown what it is for, so that two cores can play all at once.
"""

from dataclasses import dataclass
from enum import StrEnum
from itertools import pairwise
from typing import NamedTuple

from tests.e2e.traffic import arrivals
from tests.lab.software import GUNICORN, NGINX, PORT, REDIS, TOMCAT, Request, Software, get, redis
from trimtab.api.schema import Json
from trimtab_sandbox.workload import guaranteed


class Arm(StrEnum):
    """How one of a scene's workloads is managed."""

    TWIN = "twin"  # not at all
    README = "readme"  # by the README's SLA, with the measuring sidecar
    CPU = "cpu"  # by a bare CPU utilisation, which the README advises where latency cannot be measured
    SUGGEST = "suggest"  # by what `trimtab suggest` prints for it
    NET = "net"  # by an SLA that invites harm, so that only the safety net is left
    SCRAPE = "scrape"  # by a percentile of the histogram that the program serves itself


class Phase(NamedTuple):
    until: float
    rate: float  # requests a second
    request: Request


@dataclass(frozen=True, kw_only=True)
class Scene:
    name: str
    software: Software
    resources: Json
    replicas: int = 1
    phases: tuple[Phase, ...]
    arms: tuple[Arm, ...] = (Arm.TWIN, Arm.README, Arm.SUGGEST)
    first_request: Request | None = None  # sent once, before the load
    kill_at: float | None = None
    rollout_at: float | None = None
    crashes: bool = False  # by design, the twin too
    suggest_sees_latency: bool = False  # the workload that `suggest` examines has the measuring sidecar
    replica_bounds: tuple[int, int] | None = None  # asked of `suggest`
    net_sla: Json | None = None

    @property
    def seconds(self) -> float:
        return self.phases[-1].until

    @property
    def silence_starts(self) -> float | None:
        """When a load that was there stops for a while."""
        return next((before.until for before, phase in pairwise(self.phases) if not phase.rate), None)

    def schedule(self, seed: int) -> list[tuple[float, Request]]:
        """When each request is due. Every arm gets the same."""
        due, start = [], 0.0
        for phase in self.phases:
            if phase.rate:
                times = arrivals((0, phase.rate), (phase.until - start, phase.rate), seed=f"{seed} {self.name} {start}")
                due += [(start + time, phase.request) for time in times]
            start = phase.until
        return due


# The default is 300 s, which would leave a scene no time to show what follows a scale-in.
SCALE_IN = {"scaleInSeconds": 60}
CPU_TARGET = {"metric": {"cpuUtilization": 70}}
SCRAPE_TARGET = {
    "metric": {
        "responseTime": "250m",
        "percentile": 95,
        "port": PORT,
        "scrape": {
            "histogram": "django_http_requests_latency_seconds_by_view_method",
            "unit": "s",
            "exclude": [{"label": "view", "values": ["prometheus-django-metrics"]}],
        },
    }
}

_SERVLET = get("/examples/servlets/servlet/HelloWorldExample")
_COMPUTE = get("/bytes/5000")  # about 5 ms of CPU
_READ = redis("GET", "kept", expect="$3\r\nyes")
_WITHOUT_SIDECAR = (Arm.TWIN, Arm.CPU, Arm.SUGGEST)

SCENES = (
    Scene(
        name="idle",
        software=TOMCAT,
        resources=guaranteed("300m", "512Mi"),
        phases=(Phase(420, 0, _SERVLET), Phase(600, 5, _SERVLET)),
        arms=(Arm.TWIN, Arm.README, Arm.SUGGEST, Arm.NET),
        net_sla=CPU_TARGET | {"minResources": {"cpu": "5m"}},
    ),
    Scene(
        name="step",
        software=GUNICORN,
        resources=guaranteed("200m", "256Mi"),
        phases=(Phase(450, 3, _COMPUTE), Phase(600, 15, _COMPUTE)),
        arms=(Arm.TWIN, Arm.README, Arm.CPU, Arm.SUGGEST),
    ),
    Scene(
        name="quiet",
        software=GUNICORN,
        resources={"requests": {"cpu": "500m", "memory": "256Mi"}},
        phases=(Phase(300, 15, get("/get")), Phase(375, 0, get("/get")), Phase(510, 15, get("/get"))),
        suggest_sees_latency=True,
    ),
    Scene(
        name="restart",
        software=TOMCAT,
        resources=guaranteed("500m", "512Mi"),
        phases=(Phase(600, 2, _SERVLET),),
        kill_at=330,
        crashes=True,
    ),
    Scene(
        name="rollout",
        software=NGINX,
        resources=guaranteed("400m", "64Mi"),
        replicas=2,
        phases=(Phase(600, 5, get("/")),),
        rollout_at=270,
    ),
    Scene(
        name="dependency",
        software=GUNICORN,
        resources={"requests": {"cpu": "500m", "memory": "256Mi"}, "limits": {"cpu": "1", "memory": "256Mi"}},
        phases=(
            Phase(240, 2, get("/delay/0.02")),
            Phase(360, 2, get("/delay/0.4")),
            Phase(600, 2, get("/delay/0.02")),
        ),
        suggest_sees_latency=True,
    ),
    Scene(
        name="pool",
        software=GUNICORN,
        resources=guaranteed("200m", "256Mi"),
        replicas=4,
        phases=(Phase(420, 18, get("/delay/0.25")),),
        arms=(Arm.TWIN, Arm.README, Arm.SUGGEST, Arm.NET),
        suggest_sees_latency=True,
        replica_bounds=(2, 12),
        net_sla=CPU_TARGET | SCALE_IN | {"minReplicas": 1, "maxReplicas": 12},
    ),
    Scene(
        name="store",
        software=REDIS,
        resources=guaranteed("400m", "64Mi"),
        phases=(Phase(480, 3, _READ), Phase(600, 15, _READ)),
        arms=_WITHOUT_SIDECAR,
        first_request=redis("SET", "kept", "yes", expect="+OK"),
    ),
    Scene(
        name="leak",
        software=REDIS,
        resources=guaranteed("200m", "64Mi"),
        phases=(Phase(600, 2, redis("RPUSH", "leak", "x" * 100_000, expect=":")),),  # 11 MiB a minute
        arms=_WITHOUT_SIDECAR,
        first_request=redis("PING", expect="+PONG"),
        crashes=True,
    ),
)
