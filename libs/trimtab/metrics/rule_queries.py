"""Turns a question and a rule into PromQL. What a tenant wrote only ever stands inside a string. No I/O."""

import json
import re
from collections.abc import Callable
from typing import NamedTuple

from trimtab.api.selector import LabelSelector, Requirement
from trimtab.metrics.name_patterns import literal, one_of, query_naming
from trimtab.metrics.queries import ExternalQuery, Members, ObjectQuery, ResourceQuery
from trimtab.metrics.rules import PLACEHOLDER, ResourceRules, Rule
from trimtab.metrics.source import SourceError

_LABEL = re.compile(r"[a-zA-Z_]\w*", re.ASCII)


class Expression(NamedTuple):
    promql: str
    name_label: str = ""  # the label of the result that names the pod or object


def for_resource(query: ResourceQuery, rules: ResourceRules) -> Expression:
    if query.resource not in ("cpu", "memory"):
        raise SourceError(f"{query.resource[:60]!r} is neither cpu nor memory")
    rule = rules.cpu if query.resource == "cpu" else rules.memory
    label = rule.resources.pod_label
    namespace = _matcher(rule.resources.namespace_label, "=", query.namespace)
    container = [_matcher(rule.container_label, "=", query.container)] if query.container else []
    template = (query.ready_only and rule.ready_pods_only_container_query) or rule.container_query
    return _about_each(query.pods, label, lambda names: _filled(template, "", [namespace, *names, *container], label))


def for_object(query: ObjectQuery, rule: Rule, series: str) -> Expression | None:
    """None if the rule knows no label for that kind."""
    if not (label := rule.resources.label_for(query.group, query.kind)):
        return None
    namespace, selected = _matcher(rule.resources.namespace_label, "=", query.namespace), _selecting(query.selector)
    return _about_each(
        query.objects, label, lambda names: _filled(rule.metrics_query, series, [namespace, *names, *selected], label)
    )


def for_external(query: ExternalQuery, rule: Rule, series: str) -> Expression:
    matchers = _selecting(query.selector)
    if rule.resources.namespaced:
        matchers.append(_matcher(rule.resources.namespace_label, "=", query.namespace))
    if query.pods:
        matchers += _naming(rule.resources.pod_label, query.pods)
    return Expression(_filled(rule.metrics_query, series, matchers, ""))


def _about_each(members: Members, label: str, build: Callable[[list[str]], str]) -> Expression:
    """`build` makes the query from the matchers that name the members."""
    if members.pattern:
        return Expression(build(_naming(label, members)), label)
    return Expression(query_naming(members.names, lambda names: build([_matcher(label, "=~", names)])), label)


def _filled(template: str, series: str, matchers: list[str], group_by: str) -> str:
    values = {".Series": series, ".LabelMatchers": ",".join(matchers), ".GroupBy": group_by}
    return PLACEHOLDER.sub(lambda match: values[match[1]], template)


def _naming(label: str, members: Members) -> list[str]:
    if members.pattern:
        strangers = [_matcher(label, "!~", members.strangers)] if members.strangers else []
        return [_matcher(label, "=~", members.pattern), *strangers]
    return [_matcher(label, "=~", one_of(members.names))]


def _selecting(selector: LabelSelector | None) -> list[str]:
    if selector is None:
        return []
    equal = [_matcher(key, "=", value) for key, value in selector.match_labels.items()]
    return equal + [_requiring(requirement) for requirement in selector.match_expressions]


def _requiring(requirement: Requirement) -> str:
    if requirement.values:
        return _matcher(requirement.key, "=~" if requirement.operator == "In" else "!~", _any_of(requirement.values))
    return _matcher(requirement.key, "!=" if requirement.operator == "Exists" else "=", "")


def _any_of(texts: tuple[str, ...]) -> str:
    return "|".join(map(literal, texts))


def _matcher(label: str, operator: str, text: str) -> str:
    if not _LABEL.fullmatch(label) or label.startswith("__"):
        raise SourceError(f"{label[:60]!r} is not the name of a Prometheus label")
    return f"{label}{operator}{json.dumps(text, ensure_ascii=False)}"
