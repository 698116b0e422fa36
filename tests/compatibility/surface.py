"""All that programs can rely on, one fact a line. `surface.txt` holds each line that the manual has ever shown.

A line that the code no longer gives is a break. So a line says what is accepted or promised, never what is demanded:
a field that may be left out has a line that says so, and loses it by becoming required.

Run: python -m tests.compatibility.surface, which only adds lines.
"""

import importlib
import inspect
import json
import re
from pathlib import Path

import msgspec

from trimtab.api.catalogue import DEFINITIONS
from trimtab.messages.catalogue import CALLS, SUBJECTS
from trimtab_cli.main import app
from trimtab_deploy import chart_values
from trimtab_simulator.api.contract import openapi

RECORD = Path(__file__).with_name("surface.txt")
# A member of a public class is public if the manual names it.
_DOCUMENTED = {"warnings", *re.findall(r"`(?:\w+\.)?(\w+)[`(]", Path("docs/scheduler-plugins.md").read_text())}
_NAME = re.compile(r"(?<![\w-])-*[A-Za-z][\w-]*")
_CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
# What is not a name in a line: its kind, a message's class, a path's parameters, and what it says of its subject.
_UNNAMED = re.compile(r"^message \w+|^route \w+|^\w+|\{\w+\}|(:| is| argument| at| by| has| takes) .*")
SOURCES = sorted(path for root in ("libs", "services", "tools") for path in Path(root).rglob("*.py"))


def offered():
    parts = (
        python_names(),
        command_line(app, "trimtab"),
        bus(),
        resources(),
        routes(),
        chart(),
        keys(),
        names_in_the_source(),
    )
    return {line for part in parts for line in part}


def shown(lines):
    """The lines all of whose names the manual writes as code. Programs can rely on no others."""
    code = (span for page in Path("docs").rglob("*.md") for span in _CODE.findall(page.read_text()))
    names = {name for span in code for name in _NAME.findall(span)}
    on_the_bus = set(_NAME.findall(Path("proto/asyncapi.yaml").read_text()))  # the manual's reference for messages
    return {
        line
        for line in lines
        if names.issuperset(_NAME.findall(_UNNAMED.sub("", line)))
        or (line.startswith("message ") and _NAME.findall(line)[1] in on_the_bus)
    }


def recorded():
    return set(RECORD.read_text().splitlines())


def record(lines):
    RECORD.touch()
    RECORD.write_text("".join(f"{line}\n" for line in sorted(recorded() | shown(lines))))


def python_names():
    for path in SOURCES:
        if path.name == "__init__.py" and "__all__ = [\n" in path.read_text():
            module = importlib.import_module(".".join(path.parts[1:-1]))
            for name in module.__all__:
                yield from _python(f"python {module.__name__}.{name}", getattr(module, name))


def _python(place, value):
    yield place
    if inspect.isfunction(value):
        for position, each in enumerate(inspect.signature(value).parameters.values()):
            by_position = each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD, each.VAR_POSITIONAL)
            yield f"{place}({each.name})" + f" at {position}" * by_position
            yield from [f"{place}({each.name}) is optional"] * (each.default is not each.empty)
    elif inspect.isclass(value):
        for name in _DOCUMENTED & {*vars(value), *inspect.get_annotations(value)}:
            yield from _python(f"{place}.{name}", vars(value).get(name))


def command_line(command, place):
    yield f"command {place}"
    if command.default_command:
        for each in command.assemble_argument_collection(default_parameter=app.default_parameter):
            if each.children or not each.names:
                continue
            names = [name for name in each.names if name.startswith("-")] or [f"argument {each.index}"]
            yield from (f"command {place} {name}" for name in names)
            yield from (f"command {place} {names[0]} {choice}" for choice in each.get_choices() or ())
            yield from [f"command {place} {names[0]} is optional"] * (not each.required)
    for name in command:
        if not name.startswith("-"):
            yield from command_line(command[name], f"{place} {name}")


def bus():
    public = [subject for subject in SUBJECTS if not subject.stream.internal_format]
    for subject in public:
        place = f"subject {subject.name()} by {', '.join(subject.parameters)}"
        yield f"{place} has {subject.type.__name__} in {subject.stream.name}"
    yield from (f"subject {call.subject} takes {call.request.__name__}, gives {call.reply.__name__}" for call in CALLS)
    for type_ in {*(each.type for each in public), *(end for call in CALLS for end in (call.request, call.reply))}:
        schema = msgspec.json.schema(type_)
        yield from fields(f"message {type_.__name__}", schema, schema)


def resources():
    for each in DEFINITIONS:
        place = f"resource {each.kind.api_version} {each.kind.name}"
        yield from (f"{place} is called {name}" for name in (each.kind.plural, *each.short_names))
        yield from (f"{place} has /{name}" for name in each.subresources)
        yield from fields(f"resource {each.kind.name}", each.schema, each.schema)


def routes():
    """The console's and the allocator's are among the names in the source."""
    contract = openapi()
    for path, methods in contract["paths"].items():
        for method, about in methods.items():
            yield (place := f"route simulator {method.upper()} {path}")
            yield from (f"{place} ?{each['name']}" for each in about["parameters"] if each["in"] == "query")
    for name, schema in contract["components"]["schemas"].items():
        yield from fields(f"message {name}", schema, contract)


def chart():
    return fields("chart ", schema := chart_values.schema(), schema)


def keys():
    """Of labels, annotations, finalizers and conditions."""
    for path in (path for path in SOURCES if path.parts[0] != "tools" and path.stem != "__init__"):
        for value in vars(importlib.import_module(".".join(path.with_suffix("").parts[1:]))).values():
            if isinstance(value, str) and re.fullmatch(
                r"[a-z.]*(trimtab|kruise|kapacitystack|polimi)\.i[ot]/(?!v1)[\w-]*\w", value
            ):
                yield f"key {value}"


def names_in_the_source():
    for path in SOURCES:
        text, package = path.read_text(), path.parts[1].removeprefix("trimtab_")
        yield from (f"metric {name}" for name in re.findall(r'(?:Counter|Gauge|Histogram)\(\s*"(trimtab_\w+)"', text))
        for method, route in re.findall(r'(?:web\.|\(")(get|post|GET|POST|PUT|DELETE)(?:\(|", )"(/[^"]*)"', text):
            if package in ("trimtab", "console", "gameserver") and "kube" not in path.parts and "/bench" not in route:
                yield f"route {package} {method.upper()} {route}"


def fields(place, schema, root, within=()):
    if reference := schema.get("$ref"):
        if reference not in within:
            for step in reference.split("/")[1:]:
                schema = (root if step in root else schema)[step]
            yield from fields(place, schema, root, (*within, reference))
        return
    for option in schema.get("anyOf", ()):
        yield from fields(place, option, root, within)
    if schema.get("x-kubernetes-int-or-string"):
        yield from (place, f"{place}: integer", f"{place}: string")
    types = schema.get("type", [])
    yield from (f"{place}: {each}" for each in ([types] if isinstance(types, str) else types))
    yield from (f"{place}: {json.dumps(value)}" for value in schema.get("enum", ()))
    for name, field in schema.get("properties", {}).items():
        lines = list(fields(f"{place}.{name}", field, root, within)) or [f"{place}.{name}"]
        yield from lines
        yield from [f"{place}.{name} is optional"] * (name not in schema.get("required", ()))
    for keyword, mark in (("items", "[]"), ("additionalProperties", ".*")):
        if isinstance(inner := schema.get(keyword), dict):
            yield from fields(place + mark, inner, root, within)


if __name__ == "__main__":
    record(offered())
