"""Copies a cluster's objects. It only lists."""

import asyncio
from collections.abc import Sequence
from typing import Any

from trimtab.api import kinds
from trimtab.api.kinds import NODE, POD, Kind
from trimtab.kube.client import ApiError, Kube
from trimtab.kube.settings import KubeSettings
from trimtab.scheduling.inputs.objects import Objects
from trimtab.scheduling.inputs.other_workloads import OTHER_WORKLOADS


def read_live(objects: Objects, settings: KubeSettings) -> list[str]:
    """Add to `objects`, and return warnings."""

    async def connect_and_list() -> list[str]:
        async with Kube(settings, "trimtab-cli") as kube:
            return await list_all(kube, objects, OTHER_WORKLOADS)

    refused = asyncio.run(connect_and_list())
    return [f"cannot list {', '.join(refused)}; the answer takes no account of them"] if refused else []


async def list_all(kube: Kube, objects: Objects, optional: Sequence[Kind[Any]] = ()) -> list[str]:
    """Add to `objects`, and return the kinds that cannot be listed. Raises ApiError if nodes or pods cannot."""
    refused = []
    for kind in (*kinds.SCHEDULING, *optional):
        try:
            async for items, _ in kube.pages(kind):
                for raw in items:
                    objects.add_live(kind, raw)
        except ApiError as error:
            if error.code not in (403, 404) or kind in (NODE, POD):
                raise
            if error.code == 403 or kind not in optional:  # a cluster need not serve those
                refused.append(kind.plural)
    return refused
