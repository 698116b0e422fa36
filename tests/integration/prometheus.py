"""A real Prometheus that scrapes a sandbox's pods and services."""

import json

from trimtab_sandbox import binaries


async def start_prometheus(sandbox, url):
    """It keeps only the namespaces named mesh-*, so that the others get their usage from metrics.k8s.io."""
    job = {
        "job_name": "pods",
        "scrape_interval": "500ms",
        "honor_labels": True,
        "static_configs": [{"targets": [sandbox.describe().traffic.removeprefix("http://")]}],
        "metric_relabel_configs": [{"source_labels": ["namespace"], "regex": "mesh-.*", "action": "keep"}],
    }
    services = [url.removeprefix("http://") for url in sandbox.describe().health.values()]
    trimtab = {"job_name": "trimtab", "scrape_interval": "3s", "static_configs": [{"targets": services}]}
    folder = sandbox.directory.path
    (folder / "prometheus.json").write_text(json.dumps({"scrape_configs": [job, trimtab]}))
    flags = [f"--config.file={folder}/prometheus.json", f"--storage.tsdb.path={folder}/tsdb"]
    program = await binaries.from_debian("prometheus", print)
    sandbox.supervisor.start("prometheus", [program, *flags, f"--web.listen-address={url.removeprefix('http://')}"])
