import numpy as np
import pytest

from trimtab.sizing.laws.gain_control import Gains, gain_control


def steps(millicores, target, response_times, *, adaptive=False):
    gains, outputs, used = Gains(*np.full((3, 1), np.nan)), [], []
    size = np.array([float(millicores)])
    for response_time in response_times:
        used.append((np.nan_to_num(gains.proportional, nan=40)[0], np.nan_to_num(gains.integral, nan=80)[0]))
        size, gains = gain_control(gains, size, np.array([response_time]), np.array([target]), adaptive)
        outputs.append(int(size[0]))
    return outputs, used


RUN = [0.4, 0.25, 0.2, 0.16, 0.125, 0.2]


def test_fixed_gain_run():
    assert steps(1000, 0.2, RUN)[0] == [1300, 1320, 1280, 1130, 820, 940]


def test_adaptive_gain_run():
    outputs, gains = steps(1000, 0.2, RUN, adaptive=True)
    assert outputs == [1300, 1315, 1215, 1177, 1054, 1170]
    expected = [(40, 80), (89.443, 150), (100, 150), (10, 20), (15.811, 31.623), (38.730, 77.460)]
    assert np.allclose(gains, expected, atol=0.001)


CASES = {
    "growth cap": (100, 0.1, [1], [150]),
    "error clamp": (1000, 0.01, [0.02], [1500]),
    "no traffic reads as fast": (1000, 0.2, [0], [5]),
    "takes back what a clamp never gave": (100, 0.1, [1, 0.125], [150, 30]),
    "absolute gains barely move for a long target": (1000, 5, [60], [1022]),
    "the floor comes after the growth cap": (1, 0.2, [1], [5]),
    "fractions of a millisecond are cut": (1000, 0.2, [0.2009], [1000]),
}


@pytest.mark.parametrize(("size", "target", "response_times", "outputs"), CASES.values(), ids=list(CASES))
def test_the_raw_law(size, target, response_times, outputs):
    assert steps(size, target, response_times)[0] == outputs
