"""What is played. No I/O."""

from tests.lab.scenes import Arm, Phase, Scene
from tests.lab.software import DJANGO, GUNICORN, Request, get
from trimtab_sandbox.workload import guaranteed

SECONDS, SHORT_SECONDS = 600, 180
TEMPLATE_CPU = 600
LOW, HIGH = 6, 24  # requests a second, before and after a step

_RESOURCES = guaranteed(f"{TEMPLATE_CPU}m", "256Mi")
_COMPUTE = get("/bytes/18000")  # about 8 ms of CPU
_WAVE = (6, 6, 6, 9, 13, 18, 23, 27, 27, 23, 18, 13, 9, 6, 6, 6, 24, 24, 12, 12)
_RISE = (5, 5, 5, 5, 10, 20, 30, 30, 15, 5)
# A pod has shrunk by the first step, and again by each next. They fall at every phase of the period and the second.
_FIRST_STEP, _STEP_EVERY, _STEP_LASTS = 100, 78.3, 12


def scenes(seconds: int) -> tuple[Scene, ...]:
    return (
        Scene(
            name="wave",
            software=GUNICORN,
            resources=_RESOURCES,
            phases=_spread(_WAVE, seconds, _COMPUTE),
            arms=(Arm.TWIN, Arm.CPU),
        ),
        Scene(name="surge", software=GUNICORN, resources=_RESOURCES, phases=_steps(seconds), arms=(Arm.CPU,)),
        Scene(
            name="django",
            software=DJANGO,
            resources=_RESOURCES,
            phases=_spread(_RISE, seconds, get("/admin/login/")),
            arms=(Arm.TWIN, Arm.SCRAPE),
        ),
    )


def _spread(rates: tuple[int, ...], seconds: int, request: Request) -> tuple[Phase, ...]:
    return tuple(Phase(seconds * place / len(rates), rate, request) for place, rate in enumerate(rates, 1))


def _steps(seconds: int) -> tuple[Phase, ...]:
    phases, start = [], _FIRST_STEP
    while start + _STEP_LASTS < seconds:
        phases += [Phase(start, LOW, _COMPUTE), Phase(start + _STEP_LASTS, HIGH, _COMPUTE)]
        start += _STEP_EVERY
    return (*phases, Phase(seconds, LOW, _COMPUTE))
