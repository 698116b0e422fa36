"""Label selectors."""

from collections.abc import Mapping

from trimtab.api.meta import Model
from trimtab.errors import InputError


class Requirement(Model, frozen=True):
    """A test of one label. The operator is In, NotIn, Exists or DoesNotExist."""

    key: str
    operator: str
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        match self.operator:
            case "In":
                return labels.get(self.key) in self.values
            case "NotIn":
                return labels.get(self.key) not in self.values
            case "Exists":
                return self.key in labels
            case "DoesNotExist":
                return self.key not in labels
        return False


class LabelSelector(Model, frozen=True):
    """Matches an object that passes every test. An empty selector matches everything."""

    match_labels: dict[str, str] = {}
    match_expressions: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return self.match_labels.items() <= labels.items() and all(
            requirement.matches(labels) for requirement in self.match_expressions
        )

    def validate(self, path: str) -> None:
        for index, requirement in enumerate(self.match_expressions):
            place, operator = f"{path}.matchExpressions[{index}]", requirement.operator
            if operator not in ("In", "NotIn", "Exists", "DoesNotExist"):
                cause = f"{operator[:60]!r} is not an operator"
                raise InputError(f"{place}.operator", cause, "use In, NotIn, Exists or DoesNotExist")
            if bool(requirement.values) != (operator in ("In", "NotIn")):
                cause = f"{operator} takes no values" if requirement.values else f"{operator} needs a value"
                raise InputError(f"{place}.values", cause)
