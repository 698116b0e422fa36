import uuid
from collections.abc import Iterator

import pytest

from tests.e2e.cluster import Cluster, one_node_cluster


@pytest.fixture(scope="session")
def cluster() -> Iterator[Cluster]:
    with one_node_cluster() as started:
        yield started


@pytest.fixture
def namespace(cluster: Cluster) -> Iterator[str]:
    """A namespace whose pods are gone before the next test, which may need the whole node."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    cluster.kubectl("create", "namespace", name)
    cluster.kubectl("wait", f"--namespace={name}", "--for=create", "serviceaccount/default")
    yield name
    cluster.kubectl("delete", "namespace", name, "--wait=false")
    cluster.kubectl("delete", f"--namespace={name}", "pods", "--all")
