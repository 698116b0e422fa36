"""From a HorizontalPodAutoscaler to the IHPA that scales as it does. No I/O."""

from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.horizontal.portrait import KUBE_HPA, REACTIVE
from trimtab.api.quantity import parse
from trimtab.api.schema import Json

_DIRECTIONS = ("scaleUp", "scaleDown")
# What the API server fills in for a direction that names no policy.
_USUAL_POLICIES = {
    "scaleUp": [
        {"type": "Pods", "value": 4, "periodSeconds": 15},
        {"type": "Percent", "value": 100, "periodSeconds": 15},
    ],
    "scaleDown": [{"type": "Percent", "value": 100, "periodSeconds": 15}],
}


def equivalent(hpa: Json) -> tuple[Json, list[str]]:
    """The IHPA in Preview, and notes on it. `hpa` is as the API server returns it, in autoscaling/v2."""
    about, spec = hpa["metadata"], hpa["spec"]
    rules: dict[str, Json] = {each: spec.get("behavior", {}).get(each, {}) for each in _DIRECTIONS}
    tuning = {
        f"{each}Tolerance": f"{float(parse(rule['tolerance'])):g}"
        for each, rule in rules.items()
        if "tolerance" in rule
    }
    if (seconds := rules["scaleDown"].get("stabilizationWindowSeconds")) is not None:
        tuning["scaleDownStabilization"] = f"{seconds}s"
    disabled = {each: {"disabled": True} for each, rule in rules.items() if rule.get("selectPolicy") == "Disabled"}
    portrait = {
        "portraitType": REACTIVE,
        "metrics": spec.get("metrics", []),
        "algorithm": {"type": KUBE_HPA} | ({"kubeHPA": tuning} if tuning else {}),
    }
    ihpa = {
        "apiVersion": IHPA.api_version,
        "kind": IHPA.name,
        "metadata": {"name": about["name"], "namespace": about["namespace"]},
        "spec": {
            "scaleMode": "Preview",
            "scaleTargetRef": spec["scaleTargetRef"],
            "minReplicas": spec.get("minReplicas", 1),
            "maxReplicas": spec["maxReplicas"],
            "portraitProviders": [{"type": "Dynamic", "priority": 1, "dynamic": portrait}],
            **({"behavior": disabled} if disabled else {}),
        },
    }

    target = f"{spec['scaleTargetRef']['kind'].lower()}/{spec['scaleTargetRef']['name']}"
    notes = [f"When its count agrees with the HPA's, set scaleMode: Auto, and then delete the HPA {about['name']}."]
    if owner := next((each for each in about.get("ownerReferences", ()) if each.get("controller")), None):
        notes.append(f"The {owner['kind']} {owner['name']} would make the HPA again, and may serve its metrics.")
    if spec.get("minReplicas") == 0:
        notes.append("minReplicas 0 is never reached: a Reactive count is at least 1.")
    if rules["scaleUp"].get("stabilizationWindowSeconds"):
        notes.append("behavior.scaleUp.stabilizationWindowSeconds has no counterpart: a rise is followed at once.")
    notes += [
        f"behavior.{each}.policies has no counterpart. To make a change in steps, give behavior.{each} a grayStrategy."
        for each, rule in rules.items()
        if each not in disabled and rule.get("policies", _USUAL_POLICIES[each]) != _USUAL_POLICIES[each]
    ]
    if spec["scaleTargetRef"]["kind"] in ("Deployment", "StatefulSet"):
        notes.append(f"For an SLA, which resizes the pods too: trimtab suggest {target} -n {about['namespace']}")
    return ihpa, notes
