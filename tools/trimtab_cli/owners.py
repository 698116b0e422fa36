"""Reads the owners of pods, of whatever kind, for `trimtab.api.owners`."""

from collections.abc import Sequence
from contextlib import suppress

from trimtab.api.decoding import convert, loosely
from trimtab.api.meta import Object, OwnerReference
from trimtab.api.owners import Lookup, Owner, ancestors_of, template_of
from trimtab.errors import InputError
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.discovery import Discovery, UnknownKindError, is_path_segment


async def read_owners(kube: Kube, pods: Sequence[Object], at_hand: Lookup = lambda *_: None) -> Lookup:
    """A lookup of these pods' owners and revisions. It lacks those that are gone, or are not ours to read."""
    discovery = Discovery(kube)
    read: dict[tuple[str, OwnerReference], Owner | None] = {}
    unread: set[tuple[str, OwnerReference]] = set()

    def lookup(namespace: str, reference: OwnerReference) -> Object | None:
        found = at_hand(namespace, reference) or read.get((namespace, reference))
        if found is None and (namespace, reference) not in read:
            unread.add((namespace, reference))
        return found

    while True:  # each pass climbs one level
        for pod in pods:
            ancestors_of(pod, lookup)
            template_of(pod, lookup)
        if not unread:
            return lookup
        while unread:
            wanted = unread.pop()
            read[wanted] = await _read(kube, discovery, *wanted)


async def _read(kube: Kube, discovery: Discovery, namespace: str, reference: OwnerReference) -> Owner | None:
    if is_path_segment(reference.name):
        with ignoring(403, 404), suppress(UnknownKindError, InputError):
            kind = (await discovery.find(reference.api_version, reference.kind)).kind
            return convert(loosely(await kube.request("GET", kind.path(namespace, reference.name))), Owner)
    return None
