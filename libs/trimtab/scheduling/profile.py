"""Turns a configuration into the plugins that run at each point, by kube-scheduler's rules of merging."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import get_args

from msgspec.structs import replace

from trimtab.api.decoding import convert, within
from trimtab.errors import InputError
from trimtab.scheduling.config import WITHOUT_A_FILE, Configuration, Entry, PluginSet, Point, ProfileConfig
from trimtab.scheduling.guests import Guest, installed_plugin
from trimtab.scheduling.plugin import Plugin
from trimtab.scheduling.plugins import DEFAULTS, Registration
from trimtab.scheduling.plugins.framework import DefaultPreemptionArgs

DEFAULT_SCHEDULER = "default-scheduler"
_MISSPELT = 0.93  # this like a known name, an unknown one is taken for a slip
_BUILT_IN = {registration.plugin.__name__: registration for registration in DEFAULTS}
_RETIRED = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits")
_NO_ENTRIES = PluginSet()


@dataclass(frozen=True, eq=False)
class Profile:
    name: str
    percentage: int  # of the nodes to find feasible before the search stops; 0 adapts to their number
    points: Mapping[str, tuple[str, ...]]  # the names of the plugins at each extension point
    gated: bool
    prefilters: tuple[Plugin, ...]
    filters: tuple[Plugin, ...]
    scorers: tuple[tuple[Plugin, int], ...]  # with their weights
    reservers: tuple[Plugin, ...]
    deallocates: bool  # DynamicResources adds its words to a failure
    preemption: DefaultPreemptionArgs | None
    unsupported: tuple[str, ...]  # told with every pod
    warnings: tuple[str, ...]


def profiles_of(
    configuration: Configuration, plugins: Iterable[type[Plugin]] = (), *, lenient: bool = False
) -> dict[str, Profile]:
    """`plugins` are the user's own. A configuration can name only these and installed ones, never a path.

    If `lenient`, the defaults stand in for any other, and each verdict says so.
    """
    guests = {plugin.__name__: plugin for plugin in plugins}
    if clashes := guests.keys() & _BUILT_IN.keys():
        raise InputError(f"plugin {min(clashes)}", "a built-in plugin has this name", "rename the class")
    written = configuration.profiles or (ProfileConfig(),)
    profiles: dict[str, Profile] = {}
    for index, config in enumerate(written):
        name = DEFAULT_SCHEDULER if config.scheduler_name is None and len(written) == 1 else config.scheduler_name
        with within(f"profiles[{index}]", "."):
            if not name or name in profiles:
                raise InputError("schedulerName", "each profile needs a name of its own")
            profiles[name] = _profile(name, config, configuration, guests, lenient)
    return profiles


@cache
def default_profile() -> Profile:
    return profiles_of(WITHOUT_A_FILE)[DEFAULT_SCHEDULER]


def _profile(
    name: str, config: ProfileConfig, whole: Configuration, guests: Mapping[str, type[Plugin]], lenient: bool
) -> Profile:
    registry = _registry(config, guests, lenient)
    named = {entry.name for entries in config.plugins.values() for entry in entries.enabled}
    if unknown := named - {*registry, *_RETIRED}:
        config = _with_defaults_for(unknown, config)
    everywhere = _multi_point(config.plugins.get("multiPoint", _NO_ENTRIES))
    points = {
        point: _at(point, config.plugins.get(point, _NO_ENTRIES), everywhere, registry)
        for point in get_args(Point)
        if point != "multiPoint"
    }
    for point in ("queueSort", "bind"):
        if not points[point]:
            raise InputError(f"plugins.{point}", "no plugin is left here", "enable the default one")
    instances = _instances(config, registry)

    def running(point: str, hook: str) -> tuple[Plugin, ...]:
        return tuple(instances[each] for each in points[point] if registry[each].plugin.has(hook))

    warnings = [f"{each} is gone from kube-scheduler and has no effect" for each in _RETIRED if each in named]
    warnings += [
        f"{each} runs at {point} but not at {before}, which a real scheduler may refuse"
        for before, point in (("preFilter", "filter"), ("preScore", "score"))
        for each in points[point]
        if each in _BUILT_IN and before in registry[each].points and each not in points[before]
    ]
    unused = (entry.name for entry in config.plugin_config if entry.name not in {*registry, *unknown})
    warnings += [f"pluginConfig names {each}, which is not enabled" for each in unused]
    gaps = [f"plugin {each[:60]} is not known, so the default rules stand in for it" for each in sorted(unknown)]
    warnings += [f"{gap}; if it is your own, load it with --plugin" for gap in gaps]
    gaps += ["the configuration's extenders are not called"] * bool(whole.extenders)
    percentage = config.percentage_of_nodes_to_score
    return Profile(
        name=name,
        percentage=whole.percentage_of_nodes_to_score if percentage is None else percentage,
        points={point: tuple(names) for point, names in points.items()},
        gated="SchedulingGates" in points["preEnqueue"],
        prefilters=running("preFilter", "prefilter"),
        filters=running("filter", "filter"),
        scorers=tuple((plugin, points["score"][plugin.name]) for plugin in running("score", "score")),
        reservers=running("reserve", "reserve"),
        deallocates="DynamicResources" in points["postFilter"],
        preemption=instances["DefaultPreemption"].args if "DefaultPreemption" in points["postFilter"] else None,
        unsupported=tuple(gaps),
        warnings=tuple(f"profile {name}: {warning}" for warning in warnings),
    )


def _with_defaults_for(unknown: set[str], config: ProfileConfig) -> ProfileConfig:
    """What was switched off to make way for these plugins is switched on again."""

    def restored(point: str, entries: PluginSet) -> PluginSet:
        replaced = point in ("queueSort", "bind") or any(entry.name in unknown for entry in entries.enabled)
        return PluginSet(entries.enabled) if replaced else entries

    return replace(config, plugins={point: restored(point, entries) for point, entries in config.plugins.items()})


def _registry(config: ProfileConfig, guests: Mapping[str, type[Plugin]], lenient: bool) -> dict[str, Registration]:
    registry = dict(_BUILT_IN)
    for point, entries in config.plugins.items():
        names = [entry.name for entry in entries.enabled]
        for index, name in enumerate(names):
            place = f"plugins.{point}.enabled[{index}]"
            if name in names[:index]:
                raise InputError(place, f"{name} is listed twice")
            if name in _RETIRED:
                continue
            if name not in registry:
                if (plugin := guests.get(name) or installed_plugin(name)) is None:
                    close = difflib.get_close_matches(name, [*_BUILT_IN, *guests], 1, _MISSPELT if lenient else 0.6)
                    if lenient and not close:
                        continue
                    remedy = f"did you mean {close[0]}?" if close else "load its file with --plugin"
                    raise InputError(place, f"there is no plugin {name[:60]!r}", remedy)
                registry[name] = Registration(plugin, tuple(hook for hook in ("filter", "score") if plugin.has(hook)))
            if point not in ("multiPoint", *registry[name].points):
                remedy = f"it works at {', '.join(registry[name].points) or 'none'}"
                raise InputError(place, f"{name} is not a {point} plugin", remedy)
    return registry


def _multi_point(entries: PluginSet) -> Sequence[Entry]:
    """An entry that names a default takes its place, and does not inherit its weight."""
    defaults = {name: Entry(name, each.weight) for name, each in _BUILT_IN.items() if not entries.disables(name)}
    return list((defaults | {entry.name: entry for entry in entries.enabled}).values())


def _at(
    point: str, own: PluginSet, everywhere: Sequence[Entry], registry: Mapping[str, Registration]
) -> dict[str, int]:
    """The names at one point, in order, with their weights."""
    inherited = {
        entry.name: entry
        for entry in everywhere
        if entry.name in registry and point in registry[entry.name].points and not own.disables(entry.name)
    }
    enabled = {entry.name: entry for entry in own.enabled if entry.name in registry}
    first = {name: entry for name, entry in enabled.items() if name in inherited}
    return {name: entry.weight or 1 for name, entry in (first | inherited | enabled).items()}


def _instances(config: ProfileConfig, registry: Mapping[str, Registration]) -> dict[str, Plugin]:
    positions: dict[str, int] = {}
    for index, entry in enumerate(config.plugin_config):
        if positions.setdefault(entry.name, index) != index:
            raise InputError(f"pluginConfig[{index}].name", f"{entry.name} is configured twice")
        if entry.name not in registry and (close := difflib.get_close_matches(entry.name, registry, 1, _MISSPELT)):
            raise InputError(
                f"pluginConfig[{index}].name", f"there is no plugin {entry.name!r}", f"did you mean {close[0]}?"
            )
    instances = {}
    for name, registration in registry.items():
        written = config.plugin_config[positions[name]].args if name in positions else {}
        fields = {key: value for key, value in written.items() if key not in ("apiVersion", "kind")}
        with within(f"pluginConfig[{positions.get(name, name)}]", "."):
            args = convert(fields, registration.plugin.Args, "args")
        instances[name] = registration.plugin(args) if name in _BUILT_IN else Guest.of(name, registration.plugin, args)
    return instances
