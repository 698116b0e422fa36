"""The bus as other languages read it: an AsyncAPI 3 document, and a JSON Schema for each message."""

from typing import Any

import msgspec

from trimtab.api.crd import Json
from trimtab.messages.catalogue import SUBJECTS
from trimtab.messages.subject import MESSAGE_LIMIT, ROOT, Subject
from trimtab_deploy.roles import ROLES

_DESCRIPTION = f"""\
Generated from `trimtab.messages`. Payloads are JSON of at most {MESSAGE_LIMIT // 1024} KiB, and the W3C `traceparent`
header carries the trace. Readers must ignore unknown fields; a field that has its default is left out. Each
subject keeps its last value in a JetStream stream. In a parameter, `.` is written `/`, an empty value `_`, and
any other byte outside `A-Z a-z 0-9 -` as `=XX`. A channel marked `x-internal` may change with any release.
"""


def message_name(subject: Subject[Any]) -> str:
    name, (_, _, kind) = subject.type.__name__, subject.prefix.partition("reconcile.")
    return f"{name}.{kind}" if kind else name


def schema_path(subject: Subject[Any]) -> str:
    return f"{'internal' if subject.stream.internal_format else 'messages'}/{message_name(subject)}.schema.json"


def schemas() -> dict[str, Json]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {schema_path(subject): dialect | msgspec.json.schema(subject.type) for subject in SUBJECTS}


def asyncapi() -> Json:
    operations = {
        f"{role.name}.sends.{subject.prefix}": {"action": "send", "channel": {"$ref": f"#/channels/{subject.prefix}"}}
        for role in ROLES
        for subject in role.publishes
    } | {
        f"{role.name}.receives.{subject.prefix}": {
            "action": "receive",
            "channel": {"$ref": f"#/channels/{subject.prefix}"},
        }
        for role in ROLES
        for subject in role.follows
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "trimtab", "version": "1", "description": _DESCRIPTION},
        "defaultContentType": "application/json",
        "channels": {subject.prefix: _channel(subject) for subject in SUBJECTS},
        "operations": operations,
    }


def _channel(subject: Subject[Any]) -> Json:
    channel = {
        "address": ".".join((ROOT, subject.prefix, *(f"{{{name}}}" for name in subject.parameters))),
        "summary": subject.summary,
        "parameters": {name: {} for name in subject.parameters},
        "messages": {message_name(subject): {"payload": {"$ref": schema_path(subject)}}},
        "x-stream": subject.stream.name,
    }
    return channel | ({"x-internal": True, "x-format": number} if (number := subject.stream.internal_format) else {})
