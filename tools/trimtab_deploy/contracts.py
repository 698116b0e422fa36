"""The bus as other languages read it: an AsyncAPI 3 document, and a JSON Schema for each message."""

from typing import Any

import msgspec

from trimtab.api.schema import Json
from trimtab.messages.call import Call, Failure
from trimtab.messages.catalogue import CALLS, SUBJECTS
from trimtab.messages.subject import MESSAGE_LIMIT, ROOT, Subject
from trimtab_deploy.roles import WITH_AGENT

_DESCRIPTION = f"""\
Generated from `trimtab.messages`. Payloads are JSON of at most {MESSAGE_LIMIT // 1024} KiB, and the W3C `traceparent`
header carries the trace. Readers must ignore unknown fields; a field that has its default is left out. A
channel with `x-stream` keeps its last values in that JetStream stream; the others are `nats.micro` endpoints.
In a parameter, `.` is written `/`, an empty value `_`, and
any other byte outside `A-Z a-z 0-9 -` as `=XX`. A channel marked `x-internal` may change with any release.
"""


def message_name(subject: Subject[Any]) -> str:
    name, (_, _, kind) = subject.type.__name__, subject.prefix.partition("reconcile.")
    return f"{name}.{kind}" if kind else name


def schema_path(subject: Subject[Any]) -> str:
    return f"{'internal' if subject.stream.internal_format else 'messages'}/{message_name(subject)}.schema.json"


def schemas() -> dict[str, Json]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    types = {schema_path(subject): subject.type for subject in SUBJECTS}
    types |= {_path_of(type_): type_ for call in CALLS for type_ in (call.request, call.reply, Failure)}
    return {path: dialect | msgspec.json.schema(type_) for path, type_ in types.items()}


def asyncapi() -> Json:
    operations = {
        f"{role.name}.sends.{subject.prefix}": {"action": "send", "channel": {"$ref": f"#/channels/{subject.prefix}"}}
        for role in WITH_AGENT
        for subject in role.publishes
    } | {
        f"{role.name}.receives.{subject.prefix}": {
            "action": "receive",
            "channel": {"$ref": f"#/channels/{subject.prefix}"},
        }
        for role in WITH_AGENT
        for subject in (*role.follows, *role.shares)
    }
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "trimtab", "version": "1", "description": _DESCRIPTION},
        "defaultContentType": "application/json",
        "channels": {subject.prefix: _channel(subject) for subject in SUBJECTS}
        | {name: channel for call in CALLS for name, channel in _call_channels(call).items()},
        "operations": operations | {f"{call.service}.answers.{call.name}": _answering(call) for call in CALLS},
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


def _call_channels(call: Call[Any, Any]) -> Json:
    def messages(*types: type) -> Json:
        return {type_.__name__: {"payload": {"$ref": _path_of(type_)}} for type_ in types}

    name = f"{call.service}.{call.name}"
    return {
        name: {"address": call.subject, "summary": call.summary, "messages": messages(call.request)},
        f"{name}.reply": {"address": None, "messages": messages(call.reply, Failure)},
    }


def _answering(call: Call[Any, Any]) -> Json:
    channel = f"#/channels/{call.service}.{call.name}"
    return {"action": "receive", "channel": {"$ref": channel}, "reply": {"channel": {"$ref": f"{channel}.reply"}}}


def _path_of(type_: type) -> str:
    return f"messages/{type_.__name__}.schema.json"
