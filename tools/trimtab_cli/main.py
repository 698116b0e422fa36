"""The command line. Each command's module is imported only when it runs, since some are heavy."""

import gc
import os
import sys
from importlib.metadata import version
from itertools import pairwise

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError
from cyclopts.config import Env

from trimtab.errors import InputError, UnavailableError

_SERVICES = {
    "watcher": "Watch the cluster and publish every change on the bus.",
    "agent": "Read one node's cgroups each second.",
    "collector": "Measure each managed pod's requests and usage.",
    "recommender": "Propose each pod's size from its signals.",
    "aggregator": "Store what is known of each workload, and report on each SLA.",
    "contention": "Fit each node's proposals into the room that it has.",
    "resizer": "Apply grants to running pods.",
    "horizontal": "Scale replicas ahead of load.",
    "gameserver": "Run game-server fleets, and allocate their servers.",
    "simulator": "Answer what-if questions, and serve a cluster to experiment on.",
    "console": "Serve the web console and its JSON API.",
    "proxy": "Measure an application's requests, as its sidecar.",
    "sdk": "Serve the Agones SDK to a game, as its sidecar or with no cluster.",
}
_QUESTIONS = {
    "simulate": "Schedule pending pods as kube-scheduler would, and change nothing.",
    "fit": "Count how many more replicas of a workload fit.",
    "drain": "Show where the pods of some nodes would go.",
    "nodes-needed": "Count the nodes that the pending pods need.",
    "why": "Explain why a pod is pending, or how the nodes score for it.",
}
_WRITTEN = ("--path", "--report")
_FROM_ENVIRONMENT = Env("TRIMTAB_", command=False)

app = App(
    name="trimtab",
    help="A capacity control plane for Kubernetes.",
    version=lambda: version("trimtab"),
    default_parameter=Parameter(negative=()),
    help_format="plaintext",
)
app.command("trimtab_cli.demo.command:demo", "demo", help="Watch pods follow their load on a local cluster.")
app.command("trimtab_cli.crds:crds", "crds", help="Print the CustomResourceDefinitions.")
app.command(
    "trimtab_cli.status:status",
    "status",
    help="Show the services, their replicas and the age of the cache.",
    config=_FROM_ENVIRONMENT,
)
app.command(
    "trimtab_cli.explain:explain", "explain", help="Say what trimtab decided, and why.", config=_FROM_ENVIRONMENT
)
app.command("trimtab_cli.top:top", "top", help="Show every SLA against its target, live.", config=_FROM_ENVIRONMENT)
app.command("trimtab_cli.pausing.pause:pause", "pause", help="Stop changing an object, a namespace or the cluster.")
app.command("trimtab_cli.pausing.pause:resume", "resume", help="Take control again after a pause or a release.")
app.command("trimtab_cli.release.command:release", "release", help="Hand workloads back, as before an uninstall.")
app.command("trimtab_cli.doctor.command:doctor", "doctor", help="Check a cluster before installing.")
app.command("trimtab_cli.bus_users:bus_users", "bus-users", help="Make the NATS users that the services log in as.")
app.command("trimtab_cli.forecast.command:forecast", "forecast", help="Forecast a load trace.")
app.command("trimtab_cli.backtest:backtest", "backtest", help="Compare trimtab with the HPA and others on a trace.")
app.command(
    "trimtab_cli.suggest.command:suggest",
    "suggest",
    help="Print an SLA for a workload, an IHPA for an HPA, or a set for an Agones Fleet.",
)
app.command("trimtab_cli.allocate:allocate", "allocate", help="Take a game server.", config=_FROM_ENVIRONMENT)
app.command(
    "trimtab_cli.recommend.command:recommend", "recommend", help="Print recommended sizes as a kustomize patch."
)
app.command("trimtab_cli.record:record", "record", help="Record a cluster's changes, for the simulator to replay.")
app.command("trimtab_cli.workbench:workbench", "workbench", help="Run the simulator on an API server of its own.")

for name, summary in _QUESTIONS.items():
    module = name.replace("-", "_")
    app.command(f"trimtab_cli.scheduling.{module}:{module}", name, help=summary)

sandbox = app.command(App(name="sandbox", help="Run a local cluster with virtual nodes and every service."))
sandbox.command("trimtab_cli.sandbox:up", "up", help="Start it.")
sandbox.command("trimtab_cli.sandbox:down", "down", help="Stop it.")
sandbox.command("trimtab_cli.sandbox:sdk", "sdk", help="Serve the Agones SDK for one of its game servers.")

run = app.command(App(name="run", help="Run one service.", config=_FROM_ENVIRONMENT))
for name, summary in _SERVICES.items():
    run.command(f"trimtab_{name}.main:main", name, help=summary)


def main() -> None:
    gc.set_threshold(50_000)  # modules and caches are many objects that last, and walking them often is wasted time
    try:
        _give_whole_help(sys.argv[1:])
        app(_with_stdin_named(sys.argv[1:]), print_error=False, exit_on_error=False, result_action="return_none")
    except UnusedCliTokensError as error:
        extra = repr(" ".join(error.unused_tokens or ())[:80])
        _fail(2, InputError(extra, "the command takes no such argument", "write an object as KIND/NAME, or see --help"))
    except (CycloptsError, InputError) as error:
        _fail(2, error)
    except UnavailableError as error:
        _fail(1, error)
    except KeyboardInterrupt:
        sys.exit(130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains as it exits
        sys.exit(1)


def _give_whole_help(tokens: list[str]) -> None:
    """The summaries above let the commands be listed without importing them. One that is named has its docstring."""
    _, apps, _ = app.parse_commands([token for token in tokens if token not in app.help_flags])
    if apps[-1].default_command:
        apps[-1].help = None


def _with_stdin_named(tokens: list[str]) -> list[str]:
    """The parser would take the usual name of standard input for an option."""
    for flag, value in pairwise(tokens):
        if flag in _WRITTEN and value == "-":  # writing there would overwrite the file that the shell has opened
            raise InputError(flag, "- is standard input", "name a file to write")
    return ["/dev/stdin" if token == "-" else token for token in tokens]


def _fail(code: int, error: Exception) -> None:
    from trimtab_cli.output import printable

    print(f"trimtab: {printable(' '.join(str(error).split()))}", file=sys.stderr)
    sys.exit(code)
