"""Takes pods through the queue and carries out the verdicts, on a state of which it is the only user."""

import random
from collections.abc import Callable, Iterable, Mapping

import numpy as np
from msgspec.structs import replace

from trimtab.api.meta import Key
from trimtab.messages.answers import Outcome
from trimtab.scheduling.cycle import Cycle, Verdict, Wishes, refused
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.preemption import INELIGIBLE
from trimtab.scheduling.profile import DEFAULT_SCHEDULER, Profile, default_profile
from trimtab.scheduling.provisioning import bind_new_claims, provision
from trimtab.scheduling.shape import Shape, ShapedPod
from trimtab.scheduling.state import State
from trimtab.scheduling.window import Window

Progress = Callable[[int, int], None]  # pods attempted, of how many

GATED = "Scheduling is blocked due to non-empty scheduling gates"
PLAINLY = Wishes()
WITHOUT_EVICTING = Wishes(preempt=False)
_PROGRESS_EVERY = 1000


class Scheduler:
    def __init__(
        self, state: State, profiles: Mapping[str, Profile], seed: int = 0, checkpoint: Callable[[], None] | None = None
    ) -> None:
        self.state, self._checkpoint = state, checkpoint
        self.outcomes: dict[Key, Outcome] = {}  # the last of each pod, in order of first attempt
        window, dice = Window(state.inventory), random.Random(seed)
        self._cycles = {name: Cycle(state, profile, window, dice) for name, profile in profiles.items()}
        self._fallback = self._cycles.get(DEFAULT_SCHEDULER) or Cycle(state, default_profile(), window, dice)
        self._failures: dict[tuple[Shape, Wishes], tuple[int, Verdict]] = {}  # each with the state's version

    def run(
        self,
        pods: Iterable[ShapedPod],
        wishes: Callable[[Key], Wishes] = lambda _: PLAINLY,
        progress: Progress | None = None,
    ) -> list[ShapedPod]:
        """Schedule until nothing more can be placed, and return the pods that are left."""
        queue = sorted(pods, key=lambda pod: -pod.shape.spec.priority)
        while True:
            failed: list[ShapedPod] = []
            worth_retrying = False
            for done, pod in enumerate(queue):
                if progress and done % _PROGRESS_EVERY == 0:
                    progress(done, len(queue))
                verdict = self.attempt(pod, wishes(pod.key))
                if node := verdict.node or (verdict.candidate and verdict.candidate.node):
                    self.carry_out(pod, verdict, node)
                    worth_retrying = bool(failed)
                    continue
                if pod.key in self.state.nominations and wishes(pod.key).preempt and INELIGIBLE not in verdict.message:
                    self.state.withdraw_nomination(pod.key)  # preemption can no longer make room for it
                    worth_retrying = bool(failed)
                failed.append(pod)
            if not worth_retrying:
                return failed
            queue, progress = failed, None

    def attempt(self, pod: ShapedPod, wishes: Wishes = PLAINLY) -> Verdict:
        """Judge a pod and record the outcome, without placing it."""
        if self._checkpoint:
            self._checkpoint()
        spec = pod.shape.spec
        cycle = self._cycles.get(spec.scheduler_name, self._fallback)
        unsupported = cycle.unsupported(pod.shape)
        if spec.scheduler_name not in self._cycles:
            unsupported += (
                f"no profile has the schedulerName {spec.scheduler_name!r}, so the default rules judged it",
            )
        if pod.shape.claims and self.state.provisions:
            unsupported += bind_new_claims(pod.shape, self.state)
        gated = spec.scheduling_gates and cycle.profile.gated
        verdict = refused(GATED, "SchedulingGates", wishes) if gated else self._judge(cycle, pod, wishes)
        node, message, candidate, explanation = verdict
        nominated = candidate.node if candidate else None
        victims = tuple(str(victim.key) for victim in candidate.victims) if candidate else ()
        self.outcomes[pod.key] = Outcome(str(pod.key), node, message, nominated, victims, unsupported, explanation)
        return verdict

    def profile_of(self, pod: Shape) -> Profile:
        return self._cycles.get(pod.spec.scheduler_name, self._fallback).profile

    def carry_out(self, pod: ShapedPod, verdict: Verdict, node: str) -> None:
        """Evicted pods leave at once, so that a preemptor's retry follows its attempt directly."""
        if verdict.candidate and verdict.candidate.node == node:
            self.evict(verdict, pod.key)
            self.outcomes[pod.key] = replace(self.outcomes[pod.key], node=node, message="")
        self.place(pod, node)

    def evict(self, verdict: Verdict, preemptor: Key) -> None:
        for victim in verdict.candidate.victims if verdict.candidate else ():
            self.state.remove(victim.key)
            if victim.key in self.outcomes:
                self.outcomes[victim.key] = replace(
                    self.outcomes[victim.key], node=None, message=f"preempted by {preemptor}"
                )

    def place(self, pod: ShapedPod, node: str) -> None:
        if pod.shape.claims:
            chosen = Nodes(self.state, np.array([self.state.inventory.rows[node]]))
            for plugin in self.profile_of(pod.shape).reservers:
                plugin.reserve(pod.shape, chosen)
            if self.state.provisions:
                provision(pod.shape, chosen)
        self.state.nominations.pop(pod.key, None)
        self.state.place(pod, node)

    def _judge(self, cycle: Cycle, pod: ShapedPod, wishes: Wishes) -> Verdict:
        if pod.key in self.state.nominations:
            return cycle.judge(pod, wishes)
        known = self._failures.get((pod.shape, wishes))
        if known and known[0] == self.state.version:
            return known[1]
        verdict = cycle.judge(pod, wishes)
        if verdict.node is None:
            self._failures[pod.shape, wishes] = self.state.version, verdict
        return verdict
