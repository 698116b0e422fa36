"""Gives a server the counters and lists of its set: when it is new, when its process is, and when the set's change."""

from trimtab.api.game import keys
from trimtab.api.game.capacity import spec_patch
from trimtab.api.game.kinds import GAME_SERVER
from trimtab.api.game.server import GameServer
from trimtab.api.game.server_set import SetSpec, SummarySpec
from trimtab.api.schema import Json
from trimtab_gameserver.actions import Action, Patch, metadata
from trimtab_gameserver.fleet.fleet import Server
from trimtab_gameserver.server.surroundings import Surroundings
from trimtab_gameserver.stored import fingerprint


def seed(server: Server, _: Surroundings) -> list[Action]:
    """A match keeps what it has. This comes before the steps that offer a server again, so none is offered stale."""
    game, spec = server.game, server.fleet.spec
    if game is None or server.fleet.stall or server.in_match:
        return []
    if game.metadata.annotations.get(keys.SEEDED) == (mark := seed_mark(spec)):
        return []
    return [Patch(GAME_SERVER, game, metadata(annotations={keys.SEEDED: mark}) | {"spec": seeded(spec, game)})]


def outdating(game: GameServer) -> dict[str, str]:
    """The annotations that make `seed` start the server afresh."""
    return {keys.SEEDED: ""} if game.spec.counters or game.spec.lists else {}


def seed_mark(spec: SetSpec | SummarySpec) -> str | None:
    return fingerprint((spec.counters, spec.lists)) if spec.counters or spec.lists else None


def seeded(spec: SetSpec, game: GameServer | None = None) -> Json:
    """The part of a GameServer's `spec` that leaves it with exactly the set's counters and lists."""
    old = game.spec if game else None
    counters, lists = dict.fromkeys(old.counters if old else ()), dict.fromkeys(old.lists if old else ())
    return spec_patch(counters | spec.counters, lists | spec.lists)
