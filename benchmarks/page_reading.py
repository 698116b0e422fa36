"""The CPU that one metrics page costs, beside prometheus-client's parser on the same page."""

import itertools
import time
import timeit
from datetime import UTC, datetime

from prometheus_client import CollectorRegistry, Gauge, Histogram, generate_latest
from prometheus_client.parser import text_string_to_metric_families

from trimtab.api.scrape import Scrape
from trimtab.messages.agents import Page
from trimtab.metrics.pages.window import PageWindow
from trimtab.metrics.source import SourceError

ROUTES, OTHER_LINES, PAGES = 20, 5000, 20


def busy_pages() -> list[bytes]:
    """Every route has served a request between one page and the next."""
    registry = CollectorRegistry()
    times = Histogram("work_seconds", "Time.", ["method", "route", "status"], registry=registry)
    other = Gauge("pool_connections", "Something else.", ["pool", "state"], registry=registry)
    for number in range(OTHER_LINES):
        other.labels(f"pool-{number}", "idle").set(number)
    pages = []
    for _ in range(PAGES):
        for route in range(ROUTES):
            times.labels("GET", f"/items/{route}", 200).observe(0.04)
        pages.append(generate_latest(registry))
    return pages


def seconds_a_page(pages: list[bytes], percentile: float) -> float:
    window = PageWindow(Page(Scrape(histogram="work_seconds"), target=0.25, percentile=percentile))
    start, samples = time.process_time(), 0
    for page, at in zip(pages, itertools.count(0, 5), strict=False):
        totals = window.blank()
        totals.feed(page)
        try:
            window.sample(totals, datetime.now(UTC), at)
        except SourceError:
            continue
        samples += 1
    assert samples == len(pages) - 1
    return (time.process_time() - start) / len(pages)


def main() -> None:
    pages = busy_pages()
    text = pages[-1].decode()
    peer = min(timeit.repeat(lambda: list(text_string_to_metric_families(text)), timer=time.process_time, number=1))
    print(f"{len(text.splitlines()):,} lines; prometheus-client's parser: {1000 * peer:.1f} ms")
    for name, percentile in (("mean", 0), ("99th percentile", 99)):
        ours = min(seconds_a_page(pages, percentile) for _ in range(3))
        print(f"{name}: {1000 * ours:.2f} ms, {ours / peer:.3f} times that")


if __name__ == "__main__":
    main()
