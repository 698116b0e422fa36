"""Resizes around a container's restart."""

import pytest

from tests.builders import MI, NOW, ailing, container, entry, node, pod
from trimtab.api.size import Amount, Size
from trimtab_resizer import restarts
from trimtab_resizer.plan import next_repair, next_resize

MEMORY = Amount(128 * MI, 128 * MI)


def sized(cpu, **state):
    return pod("web", container(cpu=cpu), **state)


def sent(subject, wants, **fields):
    resize = next_resize([entry(subject, wants, granted=True, **fields)], node(4000), [subject], lambda _: False)
    return resize and resize.sizes["api"]


def test_a_cpu_limit_is_raised_only_while_the_container_runs():
    assert sent(ailing(sized(100), ended=NOW, running=False), 500) is None
    assert sent(ailing(sized(100), ended=NOW), 500).cpu == Amount(500, 500)


def test_a_stopped_container_gets_all_but_a_mebibyte_so_that_a_resize_is_left_for_when_it_runs():
    stopped = ailing(sized(100), ended=NOW, running=False)
    assert sent(stopped, 500, memory=256 * MI) == Size(Amount(100, 100), Amount(255 * MI, 255 * MI))


def test_a_burstable_one_gets_its_request_meanwhile():
    present, granted = Size(Amount(25, 400), MEMORY), Size(Amount(300, 600), MEMORY)
    assert restarts.while_stopped(present, granted).cpu == Amount(300, 400)


RAISED = restarts.raise_in(sized(100), "api", Size(Amount(500, 500), MEMORY), None)
AFTERMATHS = {
    "under way": (sized(500, in_force=100), False, None),
    "applied": (sized(500), True, None),
    "it ended first, and could not start like this": (ailing(sized(500), ended=NOW, running=False), False, 100),
    "it has started again inside the pod's old limit": (ailing(sized(500), ended=NOW), False, 499),
}


@pytest.mark.parametrize(("subject", "is_through", "cpu"), AFTERMATHS.values(), ids=list(AFTERMATHS))
def test_a_raise_is_followed_up(subject, is_through, cpu):
    repair = next_repair([subject], {(subject.metadata.uid, "api"): RAISED})
    assert restarts.is_through(subject, RAISED) is is_through
    assert (repair and repair.sizes["api"].cpu) == (cpu and Amount(cpu, cpu))


def test_a_repair_is_made_once():
    stopped, restarted = ailing(sized(500), ended=NOW, running=False), ailing(sized(500), ended=NOW)
    assert restarts.raise_in(stopped, "api", restarts.repair(stopped, RAISED), RAISED) is None
    repeated = restarts.raise_in(restarted, "api", restarts.repair(restarted, RAISED), RAISED)
    assert restarts.repair(restarted, repeated) is None
