"""The slow law on made-up histories."""

import numpy as np
import pytest

from trimtab.sizing.slow.advice import advise
from trimtab.sizing.slow.law import Resources, walk

MIB, DAY, NAN = 2**20, 288, np.nan  # a day in steps


def column(values):
    return np.array(values, float)[:, None]


def cpu_after(cores, step=300):
    return walk(Resources(column(cores), column(cores) * NAN), 0, step).cores[-1, 0]


def memory_after(mebibytes, step=3600):
    return walk(Resources(column(mebibytes) * NAN, column(mebibytes) * MIB), 0, step).memory[-1, 0] / MIB


NIGHTLY_JOB = [4] * 12 + [0.2] * (DAY - 12)
CPU = {
    "has no answer before a sample": ([NAN] * 3, NAN),
    "takes a first sample for no rise": ([1], 1.055),
    "starts late as it starts early": ([NAN] * 500 + [1], 1.055),
    "keeps a floor": ([0] * 20, 0.01),
    "grows at once": ([1] * 20 + [2], 2.11),
    "expects a rise to go on, up to the week's peak": ([3] + [1] * 30 + [2], 3.165),
    "holds a peak for three quarters of an hour": ([2] + [1] * 8, 2.11),
    "then shrinks": ([2] + [1] * 9, 1.055),
    "is slow to resize for a few millicores": ([0.04] + [0.02] * 20, 0.043),
    "mends a small shortfall that lasts": ([0.01] + [0.025] * 50, 0.027),
    "holds through a gap": ([2, 1] + [NAN] * 500, 2.11),
    "remembers a peak from before a gap": ([2] + [NAN] * 500 + [1], 2.11),
    "goes on with no shrink while it is blind": ([0.2] + [0.1] * 10 + [NAN] * 100, 0.211),
    "is ready for a nightly job": (NIGHTLY_JOB * 6, 4.22),
    "waits for no job that came once": (NIGHTLY_JOB + [0.2] * DAY, 0.211),
}
MEMORY = {
    "has no answer before a sample": ([NAN], NAN),
    "keeps a floor": ([1], 16),
    "grows at once": ([100, 900], 977),
    "holds a peak for a week": ([900] + [100] * 167, 977),
    "then shrinks": ([900] + [100] * 175, 109),
    "holds through a gap of weeks": ([900] + [NAN] * 500, 977),
    "remembers a peak from before a gap": ([900] + [NAN] * 500 + [100], 977),
    "ignores a small surplus": ([900] + [850] * 200, 977),
}


@pytest.mark.parametrize(("cores", "expected"), CPU.values(), ids=list(CPU))
def test_cpu(cores, expected):
    assert cpu_after(cores) == pytest.approx(expected, abs=0.0011, nan_ok=True)


@pytest.mark.parametrize(("mebibytes", "expected"), MEMORY.values(), ids=list(MEMORY))
def test_memory(mebibytes, expected):
    assert memory_after(mebibytes) == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("step", [60, 300, 420, 3600, 86400])
def test_no_step_makes_a_steady_load_look_like_a_rise(step):
    assert cpu_after([3] + [1] * 70, step) == pytest.approx(1.055, abs=0.0011)


def noise(random, shape=(400, 4)):
    samples = random.lognormal(0, 1, (2, *shape)) * np.array([1, 500 * MIB])[:, None, None]
    samples[random.random(samples.shape) < 0.2] = NAN
    return samples


@pytest.mark.parametrize("seed", range(5))
def test_a_request_depends_only_on_its_own_earlier_samples(seed):
    random = np.random.default_rng(seed)
    samples, other, cut = noise(random), noise(random), random.integers(400)
    start, step = random.uniform(0, 2e9), random.choice([60, 300, 3600])
    other[:, :cut, 0] = samples[:, :cut, 0]
    one, another = (np.array(walk(Resources(*each), start, step)) for each in (samples, other))
    np.testing.assert_array_equal(one[:, : cut + 1, 0], another[:, : cut + 1, 0])


@pytest.mark.parametrize("seed", range(5))
def test_memory_covers_every_sample_of_the_week(seed):
    samples = noise(np.random.default_rng(seed))
    requests = walk(Resources(*samples), 0, 300).memory[1:]
    np.testing.assert_array_less(np.fmax.accumulate(samples[1]), requests)


ADVICE = {
    "shrinks after a day": ([1] * DAY, 4, 1.055),
    "does not shrink sooner": ([1] * (DAY - 1), 4, 4),
    "counts no gap as history": ([1] + [NAN] * DAY + [1], 4, 4),
    "grows sooner": ([1], 0.5, 1.055),
    "gives no size that might be a shrink": ([1], NAN, NAN),
    "needs no request after a day": ([1] * DAY, NAN, 1.055),
}


@pytest.mark.parametrize(("cores", "present", "expected"), ADVICE.values(), ids=list(ADVICE))
def test_advice(cores, present, expected):
    used = column(cores)
    cpu, _ = advise(Resources(used, used), Resources(used * present, used), 0, 300)
    assert [*cpu.recommended, *cpu.peak] == pytest.approx([expected] * 2, nan_ok=True)
