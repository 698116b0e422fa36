"""What is known of one shape on every node. Between two pods of that shape, only changed rows are worked out again."""

from collections.abc import Hashable

import numpy as np

from trimtab.scheduling.diagnosis import rejected
from trimtab.scheduling.inventory import Ints, Mask
from trimtab.scheduling.nodes import Nodes
from trimtab.scheduling.plugin import Plugin, PluginError, Reach
from trimtab.scheduling.profile import Profile
from trimtab.scheduling.shape import Shape
from trimtab.scheduling.state import State

_CELLS = 2**22  # worksheets times nodes; beyond this, all start afresh

_Scorer = tuple[Plugin, int]


class Baseline:
    """The answers of the plugins that read only Node objects."""

    def __init__(self, pod: Shape, nodes: Nodes, filters: list[Plugin], scorers: list[_Scorer]) -> None:
        self.rejections = rejected(filters, pod, nodes)
        self.scores = np.zeros(len(nodes), np.int64)
        self.relative: list[tuple[Plugin, int, Ints]] = []  # to be normalised over the feasible nodes
        self.error: PluginError | None = None  # it counts only if there is a choice to make
        try:
            for plugin, weight in scorers:
                self._add(plugin, weight, plugin.score(pod, nodes))
        except PluginError as error:
            self.error = error

    def _add(self, plugin: Plugin, weight: int, scores: Ints | int | None) -> None:
        if isinstance(scores, int):
            self.scores += weight * plugin.normalize(np.array([scores])).item()
        elif scores is not None and plugin.has("normalize"):
            self.relative.append((plugin, weight, scores))
        elif scores is not None:
            self.scores += weight * scores


class Worksheets:
    """Those of the shapes last seen, under one profile."""

    def __init__(self, state: State, profile: Profile) -> None:
        self.state, self.everywhere = state, Nodes(state)
        filters = {reach: [each for each in profile.filters if each.reach is reach] for reach in Reach}
        scorers: dict[Reach, list[_Scorer]] = {reach: [] for reach in Reach}
        for plugin, weight in profile.scorers:
            # Normalising needs all feasible nodes, which defeats keeping a sum by row.
            relative = plugin.reach is Reach.PODS and plugin.has("normalize")
            scorers[Reach.CLUSTER if relative else plugin.reach].append((plugin, weight))
        self._node_filters, self.local_filters, self.cluster_filters = filters.values()
        self._node_scorers, self.local_scorers, self.cluster_scorers = scorers.values()
        self._node_plugins = {*self._node_filters, *(plugin for plugin, _ in self._node_scorers)}
        self._local_plugins = {*self.local_filters, *(plugin for plugin, _ in self.local_scorers)}
        self._by_shape: dict[Shape, Worksheet] = {}
        self._by_reading: dict[Hashable, Worksheet] = {}
        self._baselines: dict[Hashable, Baseline] = {}
        self._seen: set[int] = set()
        self._limit = _CELLS // max(len(state.inventory), 2048)

    def of(self, pod: Shape) -> "Worksheet":
        if (sheet := self._by_shape.get(pod)) is None:
            if len(self._by_reading) + len(self._baselines) >= self._limit:
                self._by_shape, self._by_reading, self._baselines, self._seen = {}, {}, {}, set()
            baseline = self._baseline(pod)
            reading = (baseline, *[plugin.reads(pod) for plugin in self._local_plugins])
            if (sheet := self._by_reading.get(reading)) is None:
                sheet = Worksheet(pod, baseline, self)
                # Only a second sight earns a place: keeping sheets that nobody reuses costs more than making them.
                if (sighting := hash(reading)) not in self._seen:
                    self._seen.add(sighting)
                    return sheet
                self._by_reading[reading] = sheet
            self._by_shape[pod] = sheet
        return sheet

    def _baseline(self, pod: Shape) -> Baseline:
        reading = tuple([plugin.reads(pod) for plugin in self._node_plugins])
        if (baseline := self._baselines.get(reading)) is None:
            baseline = self._baselines[reading] = Baseline(pod, self.everywhere, self._node_filters, self._node_scorers)
        return baseline


class Worksheet:
    """Serves all shapes that the plugins of short reach cannot tell from the one that it was made for."""

    def __init__(self, model: Shape, baseline: Baseline, stages: Worksheets) -> None:
        self._model, self._baseline, self._stages = model, baseline, stages
        self._state, self._everywhere = stages.state, stages.everywhere
        self._rejections, self._scores = self._work_out(self._everywhere)
        self._version = self._state.version

    def rejections(self, pod: Shape) -> Mask:
        if self._version != self._state.version:
            self._catch_up()
        return rejected(self._stages.cluster_filters, pod, self._everywhere, self._rejections)

    def totals(self, pod: Shape, feasible: Ints) -> Ints:
        """Call after `rejections`."""
        if self._baseline.error:
            raise self._baseline.error
        totals = self._scores[feasible]
        for plugin, weight, scores in self._baseline.relative:
            totals += weight * plugin.normalize(scores[feasible])
        nodes = Nodes(self._state, feasible)
        for plugin, weight in self._stages.cluster_scorers:
            if (raw := plugin.score(pod, nodes)) is not None:
                totals += weight * plugin.normalize(for_each(raw, nodes))
        return totals

    def _catch_up(self) -> None:
        changed = self._state.changed_since(self._version)
        if changed is None or 4 * len(changed) > len(self._scores):
            self._rejections, self._scores = self._work_out(self._everywhere)
        else:
            rows = np.array(changed, np.int64)
            self._rejections[rows], self._scores[rows] = self._work_out(Nodes(self._state, rows))
        self._version = self._state.version

    def _work_out(self, nodes: Nodes) -> tuple[Mask, Ints]:
        scores = nodes.pick(self._baseline.scores)
        for plugin, weight in self._stages.local_scorers:
            if (raw := plugin.score(self._model, nodes)) is not None:
                scores = scores + (raw if weight == 1 else weight * raw)
        return rejected(self._stages.local_filters, self._model, nodes, nodes.pick(self._baseline.rejections)), scores


def for_each(scores: Ints | int, nodes: Nodes) -> Ints:
    return np.full(len(nodes), scores) if isinstance(scores, int) else scores
