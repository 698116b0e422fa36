import pytest

from benchmarks.scheduling.manifests import configuration, node, pod
from trimtab import scheduling
from trimtab.errors import InputError
from trimtab.scheduling import Plugin, Reach, Rejection

FIT = "NodeResourcesFit"


def entries(point, *, on=(), off=()):
    enabled = [each if isinstance(each, dict) else {"name": each} for each in on]
    return {point: {"enabled": enabled, "disabled": [{"name": name} for name in off]}}


def switched(point, **changes):
    return configuration({"plugins": entries(point, **changes)})


def with_args(name, **args):
    return configuration({"pluginConfig": [{"name": name, "args": args}]})


WEIGHTS = {
    "the default": ({}, "TaintToleration", 3),
    "an entry loses the default weight": (entries("multiPoint", on=["TaintToleration"]), "TaintToleration", 1),
    "multiPoint sets it": (entries("multiPoint", on=[{"name": FIT, "weight": 5}]), FIT, 5),
    "score wins": (
        entries("multiPoint", on=[{"name": FIT, "weight": 2}]) | entries("score", on=[{"name": FIT, "weight": 3}]),
        FIT,
        3,
    ),
    "off at one point": (entries("score", off=[FIT]), FIT, None),
    "all off but one": (entries("score", off=["*"], on=[FIT]), "TaintToleration", None),
}


@pytest.mark.parametrize(("plugins", "name", "weight"), WEIGHTS.values(), ids=list(WEIGHTS))
def test_weights(load, plugins, name, weight):
    profile = load(configuration({"plugins": plugins})).profiles["default-scheduler"]
    assert {plugin.name: each for plugin, each in profile.scorers}.get(name) == weight
    assert FIT in [plugin.name for plugin in profile.filters]


def test_a_weight_multiplies_the_score(run):
    objects = node("a"), node("b", "8"), pod("p", "1", "1Gi")
    plain, heavy = run(*objects)["p"], run(*objects, switched("score", on=[{"name": FIT, "weight": 5}]))["p"]
    assert heavy.explanation.scores["b"][FIT] == 5 * plain.explanation.scores["b"][FIT] == 435


def test_the_order_of_filters(load):
    def order(config):
        return [plugin.name for plugin in load(config).profiles["default-scheduler"].filters]

    assert order(switched("filter", on=[FIT]))[0] == FIT
    assert order(switched("multiPoint", on=[FIT], off=[FIT]))[-1] == FIT


def test_a_file_overrides_a_snapshot(save):
    snapshot = save({"nodes": [node("a")], "schedulerConfig": {"profiles": [{"schedulerName": "old"}]}})
    assert list(scheduling.load(snapshot).profiles) == ["old"]
    assert list(scheduling.load(snapshot, config=save(configuration())).profiles) == ["default-scheduler"]


def test_extenders_are_reported_with_each_pod(run):
    outcome = run(configuration(extenders=[{"urlPrefix": "http://extender.invalid"}]), node("a"), pod("p"))["p"]
    assert outcome.unsupported == ("the configuration's extenders are not called",)


RATIO = {"type": "RequestedToCapacityRatio"}
REFUSED = {
    "plugins.score.enabled[0]: there is no plugin 'NodeResourceFit'; did you mean NodeResourcesFit?": switched(
        "score", on=["NodeResourceFit"]
    ),
    "enabled[0]: NodePorts is not a score plugin": switched("score", on=["NodePorts"]),
    "enabled[1]: NodePorts is listed twice": switched("filter", on=["NodePorts", "NodePorts"]),
    "plugins.queueSort: no plugin is left here": switched("multiPoint", off=["*"]),
    "invalid enum value 'scoring'": switched("scoring"),
    "profiles[1].schedulerName: each profile needs a name": configuration(
        {"schedulerName": "a"}, {"schedulerName": "a"}
    ),
    "percentageOfNodesToScore: expected `int` <= 100": configuration(percentageOfNodesToScore=101),
    "unknown field `profile`": configuration(profile=[]),
    "pluginConfig[0].args.scoringStrategy.type: invalid enum value 'Packed'": with_args(
        FIT, scoringStrategy={"type": "Packed"}
    ),
    "args.scoringStrategy: this type needs requestedToCapacityRatio": with_args(FIT, scoringStrategy=RATIO),
    "args: object contains unknown field `scoring`": with_args(FIT, scoring={}),
    "pluginConfig[0].name: there is no plugin 'NodeResourceFit'": with_args("NodeResourceFit"),
    "args.addedAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms: it needs": with_args(
        "NodeAffinity", addedAffinity={"requiredDuringSchedulingIgnoredDuringExecution": {}}
    ),
}


@pytest.mark.parametrize(("message", "config"), REFUSED.items(), ids=list(REFUSED))
def test_a_bad_configuration_names_its_file_and_field(save, message, config):
    path = save(config)
    with pytest.raises(InputError) as error:
        scheduling.load(save([node("a")]), config=path)
    assert str(error.value).startswith(f"{path}: ")
    assert message in str(error.value)


class AtMostTwo(Plugin):
    reach = Reach.PODS

    def filter(self, pod, nodes):
        yield Rejection(nodes.count({"app": "noisy"}) >= 2, "too noisy")


def test_a_filter_of_ones_own_takes_part_in_preemption_and_fit(run, load, save):
    config, noisy = switched("filter", on=["AtMostTwo"]), {"app": "noisy"}
    olds = [pod(f"old{n}", labels=noisy, nodeName="a", priority=n) for n in (1, 2)]
    assert run(config, node("a"), *olds, pod("p", priority=9), plugins=[AtMostTwo])["p"].victims == ("default/old1",)
    found = scheduling.fit(load(config, node("a"), node("b"), plugins=[AtMostTwo]), save(pod("p", labels=noisy)))
    assert (found.replicas, found.limits[0].plugin) == (4, "AtMostTwo")


@pytest.mark.parametrize("reach", Reach)
def test_a_score_of_ones_own_is_normalised_over_feasible_nodes(run, reach):
    class Biggest(Plugin):
        def score(self, pod, nodes):
            return nodes.allocatable("cpu") * (nodes.label("kind") == pod.labels["wants"])

        def normalize(self, scores):
            return scores * 100 // scores.max()

    Biggest.reach = reach
    nodes = [node(str(cpu), str(cpu), labels={"kind": "x"}, unschedulable=cpu == 16) for cpu in (2, 8, 16)]
    outcome = run(
        switched("score", on=["Biggest"], off=["*"]), *nodes, pod("p", labels={"wants": "x"}), plugins=[Biggest]
    )["p"]
    assert outcome.explanation.totals == {"2": 25, "8": 100}


MISTAKES = {
    "101 is not a score from 0 to 100": lambda nodes: 101,
    "it must give integers, one for each of 2 nodes": lambda nodes: nodes.allocatable("cpu") / 100,
    "ZeroDivisionError.*test_configuration.py, line": lambda nodes: 1 // 0,
}


@pytest.mark.parametrize(("message", "mistake"), MISTAKES.items(), ids=list(MISTAKES))
def test_a_mistake_in_a_plugin_is_named(run, message, mistake):
    class Faulty(Plugin):
        def score(self, pod, nodes):
            return mistake(nodes)

    with pytest.raises(InputError, match=f"plugin Faulty: score: .*{message}"):
        run(switched("score", on=["Faulty"]), node("a"), node("b"), pod("p"), plugins=[Faulty])
