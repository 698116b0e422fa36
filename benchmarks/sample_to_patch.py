"""The time from asking for a pod's sample until the API server has taken its resize, read from the services' traces.

The peer is the resize call itself, which no design could do without. It runs on virtual nodes, with a 1 s period.
"""

import asyncio
import os
import tempfile
from pathlib import Path

import numpy as np

from tests.integration.collector import Collector
from tests.integration.site import Site
from trimtab_sandbox.sandbox import Options, Sandbox

SERVICES = "watcher,recommender,contention,resizer"
RATES, SECONDS_EACH = (20, 90, 20, 120, 20, 90), 8


async def main() -> None:
    async with Collector() as traces:
        os.environ |= {"TRIMTAB_OTLP_ENDPOINT": traces.url, "OTEL_BSP_SCHEDULE_DELAY": "1000"}
        with tempfile.TemporaryDirectory() as folder:
            async with Sandbox(Path(folder), Options(nodes=0, period=1, services=SERVICES)) as sandbox:
                await asyncio.gather(*(swing(Site(sandbox, f"site-{number}")) for number in range(4)))
                await asyncio.sleep(2)  # for the last spans
    chains = [chain for span in traces.spans.values() if span.name == "resize" and (chain := traces.ancestry(span))]
    chains = [chain for chain in chains if chain[0].name == "sample"]
    whole = [1000 * (chain[-1].ended - chain[0].started) for chain in chains]
    call = [1000 * (chain[-1].ended - chain[-1].started) for chain in chains]
    print(f"{len(chains)} resizes")
    for name, percentile in (("median", 50), ("90th percentile", 90)):
        ours, peer = np.percentile(whole, percentile), np.percentile(call, percentile)
        print(f"{name}: {ours:.0f} ms, which is {ours / peer:.1f} times the resize call's {peer:.0f} ms")


async def swing(site: Site) -> None:
    async with site:
        await site.deploy()
        for rate in RATES:
            await site.set_load(requests_per_second=rate)
            await asyncio.sleep(SECONDS_EACH)


if __name__ == "__main__":
    asyncio.run(main())
