"""The commands on a page, and the two tables of those that are not simply run to their end."""

import re
from pathlib import Path

_INSTALLED = "needs the chart's pods running in a real cluster"

# A pattern for the start of a command, and why it is not run.
NOT_RUN = {
    r"make (test|check|e2e|chaos|fuzz|bench|manual)\b": "long, and a target of its own",
    r"python -m benchmarks\.": "a benchmark: long, and some need traces that are not in the repository",
    r"make images|(KUBECONFIG=\S+ )?docker ": "needs Docker, and a registry or a real cluster; see tests/containers",
    r"helm (install|upgrade|uninstall) ": "needs a real cluster and a registry; see tests/chart and make e2e",
    r"kubectl apply .* deploy/plain": "needs a cluster that has no trimtab yet; tests/chart applies it",
    r"kubectl --namespace trimtab (exec|port-forward|get secret) ": _INSTALLED,
    r"export TRIMTAB_NATS_USER=": _INSTALLED,
    r"kubectl patch configmap argocd-cm ": "needs Argo CD; tests/operations/test_gitops.py applies the patch",
    r"trimtab \w+ --prometheus-url ": "needs a Prometheus with history; tests/unit/forecasting/test_command.py runs it",
}

# A pattern for the start of a command that runs until it is stopped, and the loopback ports that it opens.
LONG_RUNNING = {
    r"trimtab run simulator": (1212,),
    r"trimtab run sdk": (9357, 9358),
    r"trimtab workbench": (1212, 3131),
    r"trimtab explain .*--follow": (),
    r"trimtab top(?! --once)": (),
}


def pages():
    """In the order in which they run: the sandbox starts before it is needed, and the uninstall comes last."""
    first, last = [Path("README.md"), Path("docs/sandbox.md")], Path("docs/install.md")
    return [*first, *sorted({*Path().glob("*.md"), *Path("docs").glob("*.md")} - {*first, last}), last]


def blocks(text):
    """The commands of each `sh` and `console` block. In the latter, a line without a prompt is output."""
    found = []
    for language, body in re.findall(r"^```(sh|console)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        prompt = "$ " if language == "console" else ""
        lines = re.split(r"(?<!\\)\n", body)
        found.append([line.removeprefix(prompt) for line in lines if line and line.startswith(prompt)])
    return found


def look_up(table, command):
    return next((value for pattern, value in table.items() if re.match(pattern, command)), None)
