"""Reads the `scale` subresource of any kind."""

from contextlib import suppress

import msgspec

from trimtab.api.kinds import Kind
from trimtab.api.meta import Key, Object
from trimtab.api.rivalry import ScaleTarget
from trimtab.api.scale import Scale
from trimtab.api.selector import LabelSelector
from trimtab.api.selector_text import parse_selector
from trimtab.kube.client import Kube, ignoring
from trimtab.kube.discovery import Discovery, is_path_segment

ANY_KIND = Kind("Any", "*/*", "*", Object)  # for a permission


async def read_scale(kube: Kube, kind: Kind[Object], key: Key) -> Scale:
    return msgspec.json.decode(await kube.request("GET", kind.path(*key, "scale")), type=Scale)


async def read_selector(kube: Kube, discovery: Discovery, target: ScaleTarget) -> LabelSelector | None:
    """None if the target does not exist, is not ours to read, or does not say which pods are its own."""
    with ignoring(403, 404), suppress(ValueError, msgspec.DecodeError):
        kind, scalable = await discovery.find(target.api_version, target.kind)
        if scalable and is_path_segment(target.key.name):
            selector = parse_selector((await read_scale(kube, kind, target.key)).status.selector)
            return selector if selector.match_expressions else None
    return None
