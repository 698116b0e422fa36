"""trimtab, through the functions that the recommender and the horizontal service call. This file decides nothing."""

from datetime import UTC, datetime
from statistics import fmean

from msgspec.structs import replace

from trimtab.api.size import Amount, Size
from trimtab.capacity import count, outlook
from trimtab.capacity.cohort import Cohort, is_crowded
from trimtab.capacity.traffic import PodTraffic, traffic_of
from trimtab.forecasting.series import HOUR, Series
from trimtab.messages.nodescales import Binding
from trimtab.messages.samples import Sample, Usage
from trimtab.sizing.observation import ContainerFacts, Observation
from trimtab.sizing.policy import USAGE_ALONE, Policy
from trimtab.sizing.state import PodState
from trimtab.sizing.step import step
from trimtab_backtest.fleet import Fleet, Group
from trimtab_backtest.kernel import STALL_SEEN, Strain
from trimtab_backtest.run import Seen
from trimtab_backtest.scenario import STEP, USAGE_EVERY, Scenario

_FIRST_UTILISATION = 0.75
_LONG_AGO = datetime.fromtimestamp(-86_400, UTC)


class Trimtab:
    """The pods that serve share one record, as a new pod takes over a sibling's."""

    def __init__(self, scenario: Scenario, history: Series) -> None:
        self._scenario = scenario
        self._terms = count.Terms(count.lead_for(scenario.pod_delay, scenario.metric_delay, STEP), scenario.survive)
        self._tracker = outlook.OutlookTracker(history, self._terms.lead)
        self._minute: list[float] = []
        self._policy = _policy_of(scenario)
        self._pod_state, self._count_state = PodState(), count.CountState()
        self._staying = 0
        self._serving: Observation | None = None  # at the last period

    def start(self, work: float) -> tuple[int, float]:
        scenario = self._scenario
        room = scenario.pod_cores if scenario.packed else scenario.max_cores
        reserve = scenario.service_time / max(scenario.target - scenario.wait, scenario.service_time)
        supply = count.Supply(0, 0, work, room, room, reserve, scenario.packed, domains=(1, 1, 1))
        replicas = count.plan_count(count.CountState(), supply, self._tracker.outlook, self._terms, 0, STEP)[0].replicas
        return replicas, room if scenario.packed else min(
            round(work / replicas / _FIRST_UTILISATION + reserve, 3), room
        )

    def act(self, fleet: Fleet, seen: Seen) -> None:
        pod = fleet.largest_group
        crowded = is_crowded(pod.cores, fleet.room(pod), self._scenario.max_cores)
        domains = fleet.spread(self._scenario.survive)
        # The pod that stands for all is in the emptiest domain, and so holds the most.
        fullest = (("fullest", domains[0]),) if len(domains) > 1 else ()
        cohort = Cohort(fleet.ready, fleet.changed_at, self._staying, _millicores(pod), 0, fleet.rolling, True, fullest)
        sample, usage = _sample(pod, seen), self._usage(pod, seen)
        latency = sample if self._policy.has_latency else None
        serving = Observation(self._policy, self._container(fleet, pod, _LONG_AGO), latency, usage, cohort, crowded)
        self._serving = serving
        starting = [
            (Observation(self._policy, self._container(fleet, group, None), cohort=cohort, crowded=crowded), PodState())
            for group in fleet.starting
        ]
        proposal, *for_starting = step([(serving, self._pod_state), *starting], _time(fleet.now), STEP)
        for group in fleet.serving:
            fleet.resize(group, proposal.cpu / 1000)
        for group, own in zip(fleet.starting, for_starting, strict=True):
            fleet.resize(group, own.cpu / 1000)
        if (decision := proposal.decision) is None:
            return

        supply = count.Supply(
            replicas=fleet.replicas,
            serving=fleet.ready,
            demand=decision.demand,
            smallest=min(group.cores for group in fleet.serving),
            room=fleet.room(pod),
            reserve=decision.reserve,
            crowded=crowded,
            exhausted=decision.urgency > 1 and proposal.cpu > 1000 * fleet.room(pod),
            domains=domains,
            settled=not fleet.rolling and proposal.binding is not Binding.SUDDEN_DROP,
            rolling=fleet.rolling,
            traffic=traffic_of([PodTraffic(sample, usage, pod.cores, decision.cost, decision.urgency)], fleet.ready),
        )
        self._observe(supply.demand)
        planned, self._count_state = count.plan_count(
            self._count_state, supply, self._tracker.outlook, self._terms, fleet.now, STEP
        )
        self._staying = planned.staying if planned.staying < planned.replicas else 0
        fleet.scale(planned.replicas)

    def relieve(self, fleet: Fleet, stall: Strain) -> None:
        if self._serving is None:
            return
        now = fleet.now + STALL_SEEN
        seen = self._serving._replace(usage=self._from_agent(stall, now, STALL_SEEN))
        (proposal,) = step([(seen, self._pod_state)], _time(now), STEP)
        for group in fleet.serving:
            if proposal.cpu / 1000 > max(group.cores, group.resizing_to):
                fleet.resize(group, proposal.cpu / 1000)

    def _usage(self, pod: Group, seen: Seen) -> Usage | None:
        strain = seen.strains.get(pod) or next(iter(seen.strains.values()))
        if self._scenario.signals == "agent":
            return self._from_agent(strain, seen.time, STEP)
        if seen.used is None:
            return None
        throttled = strain.waiting if "quota-bursts" in self._scenario.mishaps else None
        return Usage(_time(seen.used.time), USAGE_EVERY * STEP, seen.used.cores, throttled=throttled)

    def _from_agent(self, strain: Strain, end: float, window: float) -> Usage:
        usage = Usage(_time(end), window, strain.cores, peak_cores=strain.cores)
        if self._scenario.has_quota:
            return replace(usage, quota=strain.size, throttled=strain.waiting)
        return replace(usage, cpu_pressure=strain.waiting)

    def _container(self, fleet: Fleet, group: Group, ready_since: datetime | None) -> ContainerFacts:
        """The model's pods have a hard size, as Guaranteed ones do, or else no limit."""
        has_quota = self._scenario.has_quota
        millicores, template = _millicores(group), round(1000 * fleet.template)
        return ContainerFacts(
            size=Size(Amount(millicores, millicores if has_quota else 0)),
            cpu=millicores,
            ready_since=ready_since,
            template=Size(Amount(template, template if has_quota else 0)),
            resized_at=fleet.now,
            domain="emptiest",
            is_guaranteed=has_quota,
            is_down=ready_since is None,
        )

    def _observe(self, demand: float) -> None:
        self._minute.append(demand)
        if len(self._minute) * STEP == outlook.STEP:
            self._tracker.observe(fmean(self._minute))
            self._minute.clear()
            if self._tracker.refit_is_due:
                self._tracker.refit()


def _policy_of(scenario: Scenario) -> Policy:
    if scenario.utilisation is None:
        return Policy(container="app", source="sidecar", target=scenario.target, counted=True)
    return Policy(container="app", source=USAGE_ALONE, target=HOUR, utilisation=scenario.utilisation, counted=True)


def _sample(pod: Group, seen: Seen) -> Sample:
    outcome = next((outcome for group, outcome in seen.outcomes if group is pod), seen.outcomes[0][1])
    ended = outcome.finished + outcome.dropped
    response_time = outcome.response_time * outcome.finished / ended if ended else 0
    return Sample(_time(seen.time), STEP, response_time, ended / STEP, outcome.dropped / STEP, outcome.in_flight)


def _millicores(group: Group) -> int:
    return round(group.cores * 1000)


def _time(second: float) -> datetime:
    return datetime.fromtimestamp(second, UTC)
