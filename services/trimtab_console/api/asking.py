"""What a request asks for, beyond its path."""

from aiohttp import web

from trimtab.api.duration import read_duration
from trimtab.errors import InputError
from trimtab_console.views.view import Window

_LONGEST_SEARCH = 300


def words_of(request: web.Request) -> str:
    if len(words := request.query.get("q", "")) > _LONGEST_SEARCH:
        raise InputError("q", f"it is longer than {_LONGEST_SEARCH} characters")
    return words


def window_of(request: web.Request) -> Window:
    page = request.query.get("page", "1")
    if not (page.isascii() and page.isdecimal() and len(page) < 10 and int(page)):
        raise InputError("page", f"{page[:60]!r} is not a page number", "count from 1")
    return Window(words_of(request), int(page))


def span_of(request: web.Request, default: str) -> float:
    """Seconds."""
    return read_duration("since", request.query.get("since", default), most="90d")
