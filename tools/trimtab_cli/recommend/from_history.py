"""`trimtab recommend --prometheus-url`: every workload's sizes by the slow law."""

import math
from pathlib import Path

from trimtab.api import quantity
from trimtab.api.schema import Json
from trimtab.forecasting.series import DAY, HOUR
from trimtab.metrics.usage_history import UsageHistory
from trimtab.sizing.slow.advice import Advice, advise
from trimtab_cli.usage_source import fetch_usage

_HISTORY = 8 * DAY  # the law's week, and the hours of a week ago


async def sizes_from_history(url: str | None, metrics_config: Path | None, namespace: str | None) -> Json:
    return sizes_in(await fetch_usage(url, metrics_config, namespace, _HISTORY))


def sizes_in(history: UsageHistory) -> Json:
    cpu, memory = advise(history.used, history.requested, history.start, history.step)
    containers = [
        container._asdict() | {"cpu": _sizes("cpu", cpu, row), "memory": _sizes("memory", memory, row)}
        for row, container in enumerate(history.containers)
    ]
    return {"containers": containers}


def _sizes(resource: str, advice: Advice, row: int) -> dict[str, str]:
    amounts = {"requested": advice.requested[row], "recommended": advice.recommended[row], "peak": advice.peak[row]}
    units = 1000 if resource == "cpu" else 1
    sizes = {name: quantity.spell(resource, round(x * units)) for name, x in amounts.items() if not math.isnan(x)}
    if hours := math.ceil(advice.yet_to_learn[row] / HOUR):
        sizes["note"] = f"too little history to shrink it; it needs {hours}h more of samples"
    return sizes
