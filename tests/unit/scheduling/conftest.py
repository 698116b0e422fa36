import json
from itertools import count

import pytest

from trimtab import scheduling


@pytest.fixture
def save(tmp_path):
    numbers = count()

    def write(content, suffix=".json"):
        path = tmp_path / f"file{next(numbers)}{suffix}"
        text = content if isinstance(content, str | bytes) else json.dumps(content)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    return write


@pytest.fixture
def load(save):
    return lambda *objects, **options: scheduling.load(save(list(objects)), **options)


@pytest.fixture
def run(load):
    """The outcome of each pending pod, by name."""

    def simulate(*objects, seed=0, **options):
        outcomes = scheduling.simulate(load(*objects, **options), scores=True, seed=seed).pods
        return {outcome.pod.partition("/")[2]: outcome for outcome in outcomes}

    return simulate
