"""Puts mutations into the cluster a batch at a time, and takes them out again."""

import asyncio
import json
import random
from collections import Counter
from contextlib import suppress
from functools import partial

from msgspec import Raw

from tests.isolation.mutations import Mutator, spelled
from tests.isolation.neighbour import soon
from tests.isolation.tenant import FUSE, objects_of
from trimtab.api import kinds
from trimtab.api.catalogue import WATCHED
from trimtab.api.game.kinds import GAME_SERVER, GAME_SERVER_SET
from trimtab.api.horizontal.kinds import IHPA
from trimtab.api.nesting import CUT
from trimtab.kube.client import ApiError

# Every kind has its turn. Those that many decisions rest on have more.
_TURNS = (*WATCHED, *[kinds.POD] * 8, *[kinds.SLA, IHPA, GAME_SERVER_SET, GAME_SERVER] * 2)
_ATTEMPTS = 50
_AT_ONCE = 8


class Mutants:
    def __init__(self, kube, tenants, seed):
        self._kube, self._tenants, self._seed = kube, tenants, seed
        self._schemas, self._resources, self._undo = {}, set(), {}
        self.originals = {}
        self.accepted = Counter()
        self.batch = []  # what it consists of, in words

    async def start(self):
        for api in sorted({kind.api_version for kind in WATCHED}):
            root = f"/apis/{api}" if "/" in api else f"/api/{api}"
            self._schemas |= (await soon(partial(self._get, f"/openapi/v3{root}")))["components"]["schemas"]
            self._resources |= {(api, each["name"]) for each in (await soon(partial(self._get, root)))["resources"]}
        await self._settle()
        await soon(self._kinds_without_an_original, lambda missing: not missing)

    async def release(self, count):
        """So many that the API server has accepted."""
        self.batch, first = [], self.accepted.total()
        numbers = iter(range(first, first + count))

        async def work():
            for number in numbers:
                await self._mutate(number)

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))

    async def recall(self):

        async def work():
            while self._undo:
                _, undo = self._undo.popitem()
                with suppress(ApiError):
                    await undo()

        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
        if await self._kinds_without_an_original():
            await self._settle()
            await soon(self._kinds_without_an_original, lambda missing: not missing)

    async def _get(self, path):
        return json.loads(await self._kube.request("GET", path))

    async def _settle(self):
        plurals = {kind.name: kind for kind in WATCHED} | {"Event": kinds.EVENT}
        for tenant in self._tenants:
            for item in objects_of(tenant):
                with suppress(ApiError):  # it is still there
                    await self._kube.request(
                        "POST", plurals[item["kind"]].path(item["metadata"].get("namespace", "")), item
                    )

    async def _kinds_without_an_original(self):
        for kind in WATCHED:
            items = [
                json.loads(bytes(raw))
                async for page, _ in self._kube.pages(kind)
                for raw in page
                if CUT not in bytes(raw)
            ]
            self.originals[kind] = sorted(filter(self._is_original, items), key=_place)
        return [kind.name for kind, items in self.originals.items() if not items]

    def _is_original(self, item):
        namespace, name = _place(item)
        return (namespace or name) in self._tenants and name != FUSE and "deletionTimestamp" not in item["metadata"]

    async def _mutate(self, number):
        dice = random.Random(f"{self._seed} {number}")
        kind = _TURNS[number % len(_TURNS)]
        for _ in range(_ATTEMPTS):
            original = dice.choice(self.originals[kind])
            mutation = Mutator(self._schemas, dice).mutation_of(original, self._schema_of(kind))
            if kind is kinds.STATEFUL_SET and mutation.path[:2] in (("spec",), ("spec", "replicas")):
                continue  # Kubernetes' own controller allocates memory for every replica
            with suppress(ApiError):
                if how := await self._store(kind, original, mutation, f"mutant-{number}", dice):
                    self.accepted[kind.name] += 1
                    self.batch.append(f"{kind.name} {'/'.join(_place(original))}, {how}: {mutation}")
                    return
        raise AssertionError(f"the API server has refused {_ATTEMPTS} mutations of a {kind.name}")

    async def _store(self, kind, original, mutation, name, dice):
        """In place, where the object is already at work, or else as a copy, which also reaches immutable fields."""
        mutant, (namespace, _) = mutation.applied_to(original), _place(original)
        if mutant == original or "metadata" not in mutant:
            return ""
        is_status = mutation.path[0] == "status" and (kind.api_version, f"{kind.plural}/status") in self._resources
        path, part = kind.path(*_place(original), "status" if is_status else ""), mutation.path[0]
        if (dice.random() < 0.5 and (path, part) not in self._undo) or is_status:
            await self._change(path, original, mutant, part)
            self._undo[path, part] = lambda: self._change(path, mutant, original, part)
            return "in place"
        metadata = mutant["metadata"]
        for field in ("uid", "resourceVersion", "ownerReferences", "generateName"):
            if mutation.path[:2] != ("metadata", field):
                metadata.pop(field, None)
        if mutation.path != ("metadata", "name"):
            metadata["name"] = name
        if kind is kinds.SERVICE and mutation.path[:2] not in (("spec", "clusterIP"), ("spec", "clusterIPs")):
            mutant["spec"] = {key: each for key, each in mutant.get("spec", {}).items() if "clusterIP" not in key}
        reply = await self._kube.request("POST", kind.path(namespace), Raw(spelled(mutant).encode()))
        path = kind.path(namespace, json.loads(reply)["metadata"]["name"])
        self._undo[path, ""] = lambda: self._delete(path)
        return "as a copy"

    async def _change(self, path, before, after, part):
        if part == "metadata":
            fields = {name for name in {*before[part], *after[part]} if before[part].get(name) != after[part].get(name)}
            steps = [_step(f"/metadata/{name}", after[part], name) for name in fields]
        else:
            steps = [_step(f"/{part}", after, part)]
        await self._kube.request(
            "PATCH", path, Raw(spelled(steps).encode()), content_type="application/json-patch+json"
        )

    async def _delete(self, path):
        reply = json.loads(await self._kube.request("DELETE", path, {"gracePeriodSeconds": 0}))
        if any(each.startswith("example.com/") for each in reply["metadata"].get("finalizers", ())):
            await self._kube.request(
                "PATCH", path, {"metadata": {"finalizers": None}}, content_type="application/merge-patch+json"
            )

    def _schema_of(self, kind):
        name = "Event" if kind is kinds.PROBE_FAILURE else kind.name
        wanted = {"group": kind.group, "kind": name, "version": kind.api_version.rpartition("/")[2]}
        return next(
            each for each in self._schemas.values() if wanted in each.get("x-kubernetes-group-version-kind", ())
        )


def _place(item):
    return item["metadata"].get("namespace", ""), item["metadata"]["name"]


def _step(pointer, holder, name):
    return (
        {"op": "add", "path": pointer, "value": holder[name]} if name in holder else {"op": "remove", "path": pointer}
    )
