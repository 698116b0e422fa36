"""The settings of the services that match pods to SLAs. They must agree, or they would disagree on what is valid."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter
from cyclopts.validators import Number

from trimtab.runtime.settings import ServiceSettings


@dataclass(frozen=True, kw_only=True)
class SizingSettings(ServiceSettings):
    period: Annotated[float, Parameter(validator=Number(gte=0.5, lte=300))] = 5
    """Seconds between two decisions on a pod."""
    metrics_config: Path | None = None
    """YAML file with Prometheus's credentials and the sources that SLAs may name."""
    prometheus_url: str | None = None
    """A Prometheus for the istio source and for CPU usage. It overrides the file's."""
