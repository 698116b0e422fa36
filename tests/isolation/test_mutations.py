"""Whatever the API server accepts in one tenant's objects, another tenant on the same node is still served.

For a long run: MUTATIONS=10000 MUTATION_SEED=2 pytest -s --timeout=0 tests/isolation/test_mutations.py
"""

import os

from tests.isolation.mutants import Mutants
from trimtab.api.catalogue import WATCHED

COUNT, SEED = int(os.environ.get("MUTATIONS", 300)), os.environ.get("MUTATION_SEED", "1")
TENANTS = "odd-1", "odd-2", "odd-3"
_BATCH = 150 if COUNT < 1000 else 250  # mutations that are in place together
_BETWEEN_COMMANDS = 4 * _BATCH


async def test_a_neighbour_is_served_whatever_another_tenant_stores(neighbour):
    mutants = Mutants(neighbour.kube, TENANTS, SEED)
    await mutants.start()
    while mutants.accepted.total() < COUNT:
        await mutants.release(_BATCH)
        done = mutants.accepted.total()
        try:
            await neighbour.is_served()
            if done % _BETWEEN_COMMANDS == 0 or done >= COUNT:
                await neighbour.commands_work(*TENANTS)
        except Exception as error:
            error.add_note("\n".join(["The mutations in place:", *mutants.batch]))
            raise
        await mutants.recall()
        print(f"{done} mutations", flush=True)
    assert mutants.accepted.keys() == {kind.name for kind in WATCHED}
