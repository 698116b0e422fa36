"""Trees as kernels wrote them. `python -m tests.qemu --record` made the one of cgroup v2."""

from tests.cgroup_trees import unpack
from trimtab_agent.cgroups import open_cgroup
from trimtab_agent.counters import Throttling
from trimtab_agent.tree import find_containers, tree_at


def read(name, root):
    """The limits and the counters of each container, by ID."""
    unpack(name, root)
    tree = tree_at(root)
    cgroups = {id_: open_cgroup(tree, place) for id_, place in find_containers(tree).items()}
    return {id_: (each.limits(), each.counters(None, exact=True)) for id_, each in cgroups.items()}


def test_cgroup_v1_with_pressure_from_the_tree_beside_it(tmp_path):
    """Two loops ran into a quota of 500m, after 8 MiB were written to a file."""
    ((limits, counters),) = read("v1", tmp_path).values()
    assert (limits.quotas, limits.memory, counters.cpu, counters.cpu_pressure) == (
        (0.5, None),
        None,
        0.339472431,
        0.441914,
    )
    assert counters.throttling == (Throttling(8, 6, 0.695015329), Throttling())
    assert (counters.memory.working_set, counters.memory.needed, counters.oom_kills) == (81_920, 73_728, 0)


def test_cgroup_v2(tmp_path):
    limited, under_crun, killed = (each for _, each in sorted(read("v2", tmp_path).items()))
    limits, counters = limited
    assert (limits.quotas, counters.cpu, counters.cpu_pressure) == ((0.2, None), 1.226649, 6.756458)
    assert counters.throttling == (Throttling(84, 79, 6.671036), Throttling())
    limits, counters = under_crun
    assert (limits.quotas, counters.throttling[0].throttled_periods) == ((0.1, None, None), 79)
    limits, counters = killed
    assert (limits.memory, counters.oom_kills) == (32 * 2**20, 1)
    assert 16 * 2**20 < counters.memory.needed < counters.memory.working_set == 16_834_560
