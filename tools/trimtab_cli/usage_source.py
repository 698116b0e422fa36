"""Every workload's history from Prometheus, for the commands that size by it."""

import time
from pathlib import Path

import aiohttp
import numpy as np

from trimtab.errors import InputError, UnavailableError
from trimtab.metrics.config import load_config
from trimtab.metrics.prometheus import Prometheus, RefusedQueryError
from trimtab.metrics.source import SourceError
from trimtab.metrics.usage_history import UsageHistory, read_usage_history
from trimtab.sizing.slow.law import Resources
from trimtab_cli.output import progress
from trimtab_workload.usage_file import MAX_STEPS

_TIMEOUT = 130  # seconds for a query: a little over Prometheus's own limit


async def fetch_usage(
    url: str | None,
    metrics_config: Path | None,
    namespace: str | None,
    history: float,
    step: int = 300,
    until: float | None = None,
) -> UsageHistory:
    """It begins at the first sample, if Prometheus has kept less than `history` seconds."""
    if not (config := load_config(metrics_config, url).prometheus):
        raise InputError("--prometheus-url", "there is no Prometheus to ask", "give its address")
    if not 2 <= (steps := int(history // step)) <= MAX_STEPS:
        raise InputError("--history", f"it must have between 2 and {MAX_STEPS:,} steps", "change it or --step")
    end = (time.time() if until is None else until) // step * step
    progress(f"Asking {config.url} for {steps:,} steps of each container")
    try:
        async with aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=_TIMEOUT)) as session:
            found = await read_usage_history(Prometheus(config, session), namespace, end, steps, step)
    except RefusedQueryError as error:
        raise InputError("the history", str(error), "ask for one --namespace or a shorter --history") from error
    except SourceError as error:
        raise UnavailableError(str(error)) from error
    if not found.containers:
        cause = "it has no container_cpu_usage_seconds_total" + (f" in namespace {namespace}" if namespace else "")
        raise InputError(config.url, cause, "check that it scrapes the kubelets' cAdvisor")
    first = int(np.isnan(found.used).all(axis=(0, 2)).argmin())
    used, requested = (Resources(each.cores[first:], each.memory[first:]) for each in (found.used, found.requested))
    return found._replace(start=found.start + first * step, used=used, requested=requested)
