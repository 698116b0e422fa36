"""One SLA's samples and usage from Prometheus, however seldom it scrapes.

A rate needs two scrapes in its window. A pod that has been scraped and has no rate is asked about again, over a longer
window, and its measurement states the window that answered.
"""

from collections.abc import Callable
from dataclasses import replace

import msgspec

from trimtab.api import duration
from trimtab.messages.samples import Sample, Usage
from trimtab.metrics import promql
from trimtab.metrics.config import Queries
from trimtab.metrics.prometheus import Prometheus
from trimtab.metrics.source import Answer, M, Scope

_WIDENINGS = (2.5, 5)  # the first holds two scrapes that are one window apart, with room for their jitter
_LOOKBACK = 300  # seconds; Prometheus takes a series with longer gaps to have ended


async def measure(
    prometheus: Prometheus, scope: Scope, queries: Queries | None, usage_window: str | None
) -> tuple[Answer[Sample], Answer[Usage]]:
    """Raises SourceError. An answer that is not asked for is empty."""
    result = await prometheus.query(promql.query_for(scope, queries, usage_window), scope.namespace)
    samples, usage = Answer[Sample](), Answer[Usage]()
    if queries:
        samples = await _widened(
            prometheus,
            scope,
            promql.samples_in(result, scope, queries),
            queries.window,
            lambda some, window: promql.query_for(some, _over(window, queries), None),
            lambda found, some, window: promql.samples_in(found, some, _over(window, queries)),
        )
    if usage_window:
        usage = await _widened(
            prometheus,
            scope,
            promql.usage_in(result, scope, usage_window),
            usage_window,
            lambda some, window: promql.query_for(some, None, window),
            promql.usage_in,
        )
    return samples, usage


async def _widened(
    prometheus: Prometheus,
    scope: Scope,
    answer: Answer[M],
    first_window: str,
    build: Callable[[Scope, str], str],
    read: Callable[[list[promql.Series], Scope, str], Answer[M]],
) -> Answer[M]:
    for window in _windows_after(first_window):
        if not answer.without_rate:
            break
        some = replace(scope, pods=tuple(answer.without_rate))
        # As of the newest scrape: a window that ran on past it would count the wait as a time with no requests.
        result = await prometheus.query(build(some, window), scope.namespace, at=max(answer.without_rate.values()))
        wider = read(result, some, window)
        problems = {pod: problem for pod, problem in answer.problems.items() if pod not in wider.found}
        answer = Answer(
            found=answer.found | wider.found,
            problems=problems | wider.problems,
            malformed=answer.malformed | wider.malformed,
            without_rate=wider.without_rate,
        )
    return answer


def _windows_after(window: str) -> list[str]:
    longer = (factor * duration.seconds(window) for factor in _WIDENINGS)
    return [f"{round(seconds * 1000)}ms" for seconds in longer if seconds <= _LOOKBACK]


def _over(window: str, queries: Queries) -> Queries:
    return msgspec.structs.replace(queries, window=window)
