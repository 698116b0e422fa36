"""`trimtab why`."""

from trimtab import scheduling
from trimtab.kube.kubeconfig import context_namespace
from trimtab.messages.answers import Explanation
from trimtab_cli.context import NamespaceFlag
from trimtab_cli.output import Output, stdout
from trimtab_cli.scheduling.report import counted, print_answer, print_reasons, print_scores, say
from trimtab_cli.scheduling.simulate import flattened
from trimtab_cli.scheduling.source import DEFAULT, Files, Source


def why(
    pod: str,
    /,
    *,
    namespace: NamespaceFlag = None,
    files: Files = (),
    source: Source = DEFAULT,
    output: Output = "table",
) -> None:
    """Explain why a pod is pending, or how the nodes score for it.

    Args:
        pod: Its name, or NAMESPACE/NAME. A pod that has a node is judged as if it were new.
        namespace: Otherwise that of the kubeconfig's context, or default when only files are read.
    """
    namespace = namespace or (context_namespace(source) if source.live or not files else "default")
    name = pod.removeprefix("pod/")
    cluster = source.read(files)
    found = scheduling.why(cluster, name if "/" in name else f"{namespace}/{name}", seed=source.seed)
    if output == "json":
        print_answer(flattened(found), cluster)
        return
    explanation = found.explanation or Explanation()
    if found.nominated:
        say(f"{found.pod} fits no node, and would evict {', '.join(found.victims)} from {found.nominated}.")
    elif found.node:
        say(f"{found.pod} fits {counted(len(explanation.feasible), 'node')}, and would go to {found.node}.")
    else:
        say(f"{found.pod} stays pending.")
    print_scores(explanation, found.node)
    print_reasons(explanation.reasons)
    if found.message and all(each.reason != found.message for each in explanation.reasons):
        stdout.print()
        say(found.message)
    for gap in found.unsupported:
        say(f"Not checked: {gap}")
