"""A PodMatcher for a service that acts or reports, and so must know of pauses and of every rival."""

from trimtab.api.kinds import HPA, VPA
from trimtab.matching.pod_matcher import PodMatcher
from trimtab.metrics.config import MetricsConfig
from trimtab.runtime.scale_selectors import ScaleSelectors
from trimtab.runtime.service import Service


def matcher_for(service: Service, config: MetricsConfig) -> PodMatcher:
    selectors = ScaleSelectors(service, HPA, VPA)
    matcher = PodMatcher(service.cache, config, service.pauses.on, selectors.in_namespace)
    service.pauses.on_change(lambda _: matcher.forget_pods())
    selectors.on_change(lambda _: matcher.forget_pods())
    return matcher
