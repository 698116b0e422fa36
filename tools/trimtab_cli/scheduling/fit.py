"""`trimtab fit`."""

from pathlib import Path

from trimtab import scheduling
from trimtab_cli.output import Output
from trimtab_cli.scheduling.report import counted, print_answer, print_reasons, say
from trimtab_cli.scheduling.source import DEFAULT, Files, Source


def fit(workload: Path, /, *, files: Files = (), source: Source = DEFAULT, output: Output = "table") -> None:
    """Count how many more replicas of a workload fit, without evicting anything.

    Args:
        workload: A file with one pod or workload.
    """
    cluster = source.read(files)
    found = scheduling.fit(cluster, workload, seed=source.seed)
    if output == "json":
        print_answer(found, cluster)
    elif found.replicas is None:
        say(f"There is no count: {found.message}.")
    else:
        where = f", on {counted(len(found.nodes), 'node')}" if found.nodes else ""
        say(f"Room for {counted(found.replicas, 'more replica')}{where}. What stops the next:")
        print_reasons(found.limits)
        for gap in found.unsupported:
            say(f"Not checked: {gap}")
