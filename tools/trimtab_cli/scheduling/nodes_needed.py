"""`trimtab nodes-needed`."""

from trimtab import scheduling
from trimtab_cli.output import Output
from trimtab_cli.scheduling.report import counted, print_answer, print_grouped, print_reasons, say, some
from trimtab_cli.scheduling.source import DEFAULT, Files, Source


def nodes_needed(*, like: str, files: Files = (), source: Source = DEFAULT, output: Output = "table") -> None:
    """Count the nodes that the pending pods need, without evicting anything.

    Args:
        like: The node that the new ones are copies of.
    """
    cluster = source.read(files)
    found = scheduling.nodes_needed(cluster, like, seed=source.seed)
    if output == "json":
        print_answer(found, cluster)
        return
    if found.nodes:
        say(f"Add {counted(found.nodes, 'node')} like {like} to place {counted(len(found.helped), 'more pod')}.")
    else:
        say(f"No number of nodes like {like} would help." if found.unhelped else "Every pod fits already.")
    for quota in found.quotas:
        say(f"{quota}. The count includes those that it refuses.")
    for gap in found.unsupported:
        say(f"Not checked: {gap}")
    if found.capped:
        say("The search ends there, at Kubernetes' limit for a cluster; more might help.")
    if found.daemons:
        say(f"Each new node is charged for {some(found.daemons)}.")
    if found.limits:
        say("What stops a pod with one node fewer:")
        print_reasons(found.limits)
    print_grouped("Not helped", ((each.pod, each.message) for each in found.unhelped))
