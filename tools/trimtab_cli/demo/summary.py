"""What the demo adds up to."""

from collections.abc import Sequence
from statistics import fmean

from msgspec import Struct

from trimtab.api.pod import Pod
from trimtab_backtest.contest import LATE_BUDGET
from trimtab_cli.demo.duel import HPA_TARGET, OURS, THEIRS
from trimtab_cli.demo.snapshot import Snapshot, millicores
from trimtab_cli.output import stdout, table


class WorkloadSummary(Struct, rename="camel"):
    name: str
    resizes: int
    late_share: float
    least_cores: float  # of a pod
    most_cores: float
    mean_cores: float  # of all pods together
    most_pods: int


class Summary(Struct, rename="camel"):
    """Only `hpa` and `cores_saved` are about the twin."""

    resizes: int = 0
    restarts: int = 0
    late_share: float = 0
    first_resize_seconds: float | None = None  # since the command started
    workloads: list[WorkloadSummary] = []
    hpa: WorkloadSummary | None = None
    cores_saved: float = 0  # the twin's mean, less that of its original


def summary_of(history: Sequence[Snapshot], first_resize: float | None = None) -> Summary:
    if not history:
        return Summary()
    last = history[-1]
    workloads = [workload_summary(history, name) for name in last.slas if name != THEIRS]
    figures, hpa = [last.figures_of(each.name) for each in workloads], workload_summary(history, THEIRS)
    statuses = (status for pod in _pods_ever(history) for status in pod.status.container_statuses)
    return Summary(
        sum(each.resizes for each in workloads),
        sum(status.restart_count for status in statuses),
        sum(each.late for each in figures) / (sum(each.arrived for each in figures) or 1),
        first_resize,
        workloads,
        hpa,
        hpa.mean_cores - workload_summary(history, OURS).mean_cores,
    )


def workload_summary(history: Sequence[Snapshot], name: str) -> WorkloadSummary:
    figures, pods = history[-1].figures_of(name), [past.pods_of(name) for past in history]
    sizes = [size / 1000 for moment in pods for pod in moment if (size := millicores(pod))]
    return WorkloadSummary(
        name,
        # Nothing but a resize changes the spec of these pods.
        sum(pod.metadata.generation - 1 for pod in _pods_ever(history) if pod.metadata.labels.get("app") == name),
        figures.late / (figures.arrived or 1),
        min(sizes, default=0),
        max(sizes, default=0),
        fmean(past.cores_of(name) for past in history),
        max(map(len, pods)),
    )


def _pods_ever(history: Sequence[Snapshot]) -> list[Pod]:
    """Each as it was last seen before its deletion, which also raises its generation."""
    alive = (pod for past in history for pod in past.pods if not pod.metadata.deletion_timestamp)
    return list({pod.metadata.uid: pod for pod in alive}.values())


def print_summary(summary: Summary) -> None:
    ours, hpa = next((each for each in summary.workloads if each.name == OURS), None), summary.hpa
    if not (ours and hpa and hpa.mean_cores):
        print("Stopped before the workloads started.")
        return
    rows = [
        [
            each.name,
            str(each.resizes),
            f"{each.least_cores:.2f} to {each.most_cores:.2f}",
            str(each.most_pods),
            f"{each.mean_cores:.2f}",
            f"{each.late_share:.1%}",
        ]
        for each in (ours, hpa, *(each for each in summary.workloads if each is not ours))
    ]
    stdout.print("", table(["SERVICE", "RESIZES", "CORES PER POD", "MOST PODS", "MEAN CORES", "LATE"], rows), "")
    print(f"{summary.resizes} resizes, {summary.restarts} restarts.")
    print("`search` outgrows its node and `profile` waits for its database on purpose: no resize can fix those.")
    print(comparison(ours, hpa))
    print("The load is a model. `trimtab backtest` makes the same comparison on your own traffic.")


def comparison(ours: WorkloadSummary, hpa: WorkloadSummary) -> str:
    """Lateness comes first, and cores are compared only if it is the same: a policy that falls behind holds less."""
    on_time = (
        f"On `{OURS}`, trimtab served {1 - ours.late_share:.1%} of requests within the target, and the HPA at "
        f"{HPA_TARGET}% served {1 - hpa.late_share:.1%}."
    )
    if abs(ours.late_share - hpa.late_share) <= LATE_BUDGET:
        return f"{on_time} trimtab held {ours.mean_cores / hpa.mean_cores:.2f} times the HPA's cores."
    later, sooner = (hpa, ours) if hpa.late_share > ours.late_share else (ours, hpa)
    name = "The HPA" if later is hpa else "trimtab"
    cores = f"{later.mean_cores:.2f} cores against {sooner.mean_cores:.2f}"
    if later.mean_cores < sooner.mean_cores:
        return f"{on_time} {name} held less, {cores}, but fell behind the load, so that is no saving."
    return f"{on_time} {name} was late more often, though it held {cores}."
