"""The administrator's rules: which Prometheus series serve which metric, in prometheus-adapter's format.

A tenant names a metric and writes no PromQL. Each rule's query must take the matchers that confine it to a namespace.
"""

import re
from pathlib import Path

from msgspec import field

from trimtab.api import duration
from trimtab.api.meta import Model
from trimtab.errors import InputError
from trimtab.metrics.config import read_file

PLACEHOLDER = re.compile(r"<<\s*(.*?)\s*>>")


class GroupResource(Model, frozen=True, forbid_unknown_fields=True):
    resource: str
    group: str = ""


class Resources(Model, frozen=True, forbid_unknown_fields=True):
    overrides: dict[str, GroupResource] = {}
    template: str = ""
    namespaced: bool = True  # false shares an external metric between all namespaces

    def label_for(self, group: str, kind: str) -> str:
        """The label that names an object of this kind; empty if there is none."""
        singular = kind.lower()
        spellings = (singular, f"{singular}s", f"{singular}es", f"{singular[:-1]}ies")
        for label, named in self.overrides.items():
            if named.resource.lower() in spellings and named.group in ("", group):
                return label
        values = {".Group": re.sub(r"\W", "_", group), ".Resource": singular}
        return PLACEHOLDER.sub(lambda match: values[match[1]], self.template)

    @property
    def namespace_label(self) -> str:
        return self.label_for("", "Namespace") or "namespace"

    @property
    def pod_label(self) -> str:
        return self.label_for("", "Pod") or "pod"


class SeriesFilter(Model, frozen=True, forbid_unknown_fields=True):
    is_: str = field(default="", name="is")
    is_not: str = ""


class Naming(Model, frozen=True, forbid_unknown_fields=True):
    matches: str = ""
    as_: str = field(default="", name="as")


class Rule(Model, frozen=True, forbid_unknown_fields=True):
    series_query: str
    metrics_query: str
    series_filters: tuple[SeriesFilter, ...] | None = None
    resources: Resources = field(default_factory=Resources)
    name: Naming = Naming()

    def metric_of(self, series: str) -> str:
        """The name under which this rule serves a series; empty if it does not."""
        for each in self.series_filters or ():
            if not re.search(each.is_, series) or (each.is_not and re.search(each.is_not, series)):
                return ""
        if (match := re.search(self.name.matches or ".*", series)) is None:
            return ""
        groups = {str(number): text for number, text in enumerate((match[0], *match.groups()))} | match.groupdict()
        template = self.name.as_ or ("$1" if match.groups() else "$0")
        return re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda used: groups.get(used[1] or used[2]) or "", template)


class ResourceRule(Model, frozen=True, forbid_unknown_fields=True):
    container_query: str
    ready_pods_only_container_query: str = ""
    node_query: str = ""  # prometheus-adapter's; no node is ever asked about
    container_label: str = "container"
    resources: Resources = field(default_factory=Resources)


def _from_cadvisor(expression: str) -> ResourceRule:
    series = expression % '{container!="",container!="POD",<<.LabelMatchers>>}'
    # A restart leaves the old container's series behind for minutes, and a kubelet may be scraped twice.
    usage = f"max by (namespace, pod, container) ({series})"
    ready = 'and on (namespace, pod) kube_pod_status_ready{condition="true"} == 1'
    return ResourceRule(f"sum by (<<.GroupBy>>) ({usage})", f"sum by (<<.GroupBy>>) ({usage} {ready})")


class ResourceRules(Model, frozen=True, forbid_unknown_fields=True):
    cpu: ResourceRule = _from_cadvisor("irate(container_cpu_usage_seconds_total%s[3m])")
    memory: ResourceRule = _from_cadvisor("container_memory_working_set_bytes%s")
    window: str = "3m"


class PodNamePattern(Model, frozen=True, forbid_unknown_fields=True):
    kind: str
    pattern: str
    group: str = ""


_READY = '<<.Series>>{condition="true",<<.LabelMatchers>>}'  # each replica of kube-state-metrics reports every pod
_PLAIN = Resources(template="<<.Resource>>")
# How Kapacity's predictive manifests count ready pods.
_READY_PODS = Rule(
    "kube_pod_status_ready", f"sum by (<<.GroupBy>>) (max by (pod, <<.GroupBy>>) ({_READY}))", resources=_PLAIN
)
_READY_COUNTS = tuple(
    Rule("kube_pod_status_ready", f"sum(max by (pod) ({_READY}))", resources=_PLAIN, name=Naming(as_=name))
    for name in ("kube_pod_status_ready", "ready_pods_count")
)


class MetricRules(Model, frozen=True, forbid_unknown_fields=True):
    resource_rules: ResourceRules = ResourceRules()
    rules: tuple[Rule, ...] | None = None
    external_rules: tuple[Rule, ...] | None = None
    workload_pod_name_patterns: tuple[PodNamePattern, ...] | None = None

    @property
    def for_objects(self) -> tuple[Rule, ...]:
        return (*(self.rules or ()), _READY_PODS)

    @property
    def for_external(self) -> tuple[Rule, ...]:
        return (*(self.external_rules or ()), *_READY_COUNTS)


def load_rules(path: Path | None) -> MetricRules:
    rules = MetricRules() if path is None else read_file(path, MetricRules)
    try:
        _validate(rules)
    except InputError as error:
        raise InputError(f"{path}: {error.place}", error.cause, error.remedy) from error
    return rules


def _validate(rules: MetricRules) -> None:
    try:
        duration.seconds(rules.resource_rules.window)
    except ValueError as error:
        raise InputError("resourceRules.window", str(error)) from error
    for name, resource in ("cpu", rules.resource_rules.cpu), ("memory", rules.resource_rules.memory):
        _validate_resources(f"resourceRules.{name}.resources", resource.resources, may_share=False)
        _validate_query(f"resourceRules.{name}.containerQuery", resource.container_query)
        if query := resource.ready_pods_only_container_query:
            _validate_query(f"resourceRules.{name}.readyPodsOnlyContainerQuery", query)
    for key, listed in ("rules", rules.rules), ("externalRules", rules.external_rules):
        for index, rule in enumerate(listed or ()):
            _validate_rule(f"{key}[{index}]", rule, external=key == "externalRules")
    for index, each in enumerate(rules.workload_pod_name_patterns or ()):
        place = f"workloadPodNamePatterns[{index}].pattern"
        if each.pattern.count("%s") != 1:
            raise InputError(place, "it must hold %s once, for the workload's name")
        _compiled(place, each.pattern)


def _validate_rule(place: str, rule: Rule, *, external: bool) -> None:
    _validate_resources(f"{place}.resources", rule.resources, may_share=external)
    _validate_query(f"{place}.metricsQuery", rule.metrics_query, confined=rule.resources.namespaced)
    for index, each in enumerate(rule.series_filters or ()):
        _compiled(f"{place}.seriesFilters[{index}].is", each.is_)
        _compiled(f"{place}.seriesFilters[{index}].isNot", each.is_not)
    if _compiled(f"{place}.name.matches", rule.name.matches).groups > 1 and not rule.name.as_:
        raise InputError(f"{place}.name.as", "name.matches has several groups", "say which make the name, as in ${1}")


def _validate_resources(place: str, resources: Resources, *, may_share: bool) -> None:
    if not (resources.namespaced or may_share):
        raise InputError(f"{place}.namespaced", "only an external metric can be shared between namespaces")
    _validate_placeholders(f"{place}.template", resources.template, (".Group", ".Resource"))


def _validate_query(place: str, query: str, *, confined: bool = True) -> None:
    _validate_placeholders(place, query, (".Series", ".LabelMatchers", ".GroupBy"))
    if confined and ".LabelMatchers" not in PLACEHOLDER.findall(query):
        raise InputError(place, "the query is not confined to a namespace", "add <<.LabelMatchers>> to its selectors")


def _validate_placeholders(place: str, text: str, known: tuple[str, ...]) -> None:
    if unknown := [name for name in PLACEHOLDER.findall(text) if name not in known]:
        remedy = "use " + ", ".join(f"<<{name}>>" for name in known)
        raise InputError(place, f"<<{unknown[0][:60]}>> is not a placeholder", remedy)


def _compiled(place: str, expression: str) -> re.Pattern[str]:
    try:
        return re.compile(expression)
    except re.error as error:
        raise InputError(place, f"not a regular expression ({error})") from error
