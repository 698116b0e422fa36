import pytest

from trimtab.runtime.headroom import Headroom


@pytest.mark.parametrize(
    ("period", "turns", "waited", "share"),
    [(5, 16, 0.4, 1), (5, 16, 0.6, 0.25), (5, 1, 1.2, 1), (5, 0, 1.3, 0.25), (60, 16, 3, 1), (0.5, 16, 0.4, 1)],
)
def test_a_turn_may_take_its_share_of_the_period(period, turns, waited, share):
    headroom = Headroom(period)
    headroom.note(100, waited, turns)
    assert headroom.share(100) == pytest.approx(share)


def test_many_late_nodes_at_once_count_as_one():
    headroom = Headroom(5)
    for _ in range(100):
        headroom.note(100, 3, 16)
    assert headroom.share(100) == pytest.approx(0.25)


def test_optional_work_never_stops_and_returns_by_degrees():
    headroom = Headroom(5)
    for now in range(0, 601, 5):
        headroom.note(now, 3, 16)
    shares = [headroom.share(600 + 5 * periods) for periods in (0, 1, 13, 14, 10**6)]
    assert shares == pytest.approx([1 / 256, 1.5 / 256, 0.76, 1, 1], rel=0.01)
