"""How a reply of Prometheus's API says that it may lack data, although its status is 200."""

import re

from trimtab.api.meta import Model

# Thanos and some versions of Prometheus put remarks on a query's style among the warnings.
_REMARK = re.compile(r"PromQL info|\d+ more info ")


class Completeness(Model, frozen=True, kw_only=True):
    warnings: list[str] | None = None
    is_partial: bool = False  # VictoriaMetrics's

    @property
    def gap(self) -> str:
        """Why some of the data may be missing; empty if the answer is whole."""
        warning = next((each for each in self.warnings or () if not _REMARK.match(each)), "")
        return warning or ("a store did not answer" if self.is_partial else "")
