"""Serves another project's gRPC interface without generated code, which would bind a version of protobuf."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any, Protocol

from google.protobuf import descriptor_pool, field_mask_pb2, message_factory, wrappers_pb2
from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from grpclib.const import Handler
from grpclib.server import Server

from trimtab.runtime.address import binding

_WELL_KNOWN = ("Int64Value", "FieldMask")


class Servable(Protocol):
    def __mapping__(self) -> Mapping[str, Handler]: ...


def message_classes(fields: Mapping[str, str]) -> dict[str, Any]:
    """Each message's fields are numbered from 1, as in `"string name, *Label labels, {}int64 counts"`.

    A star marks a list, and braces a map from strings. Int64Value and FieldMask are protobuf's own. On the wire a map
    is also a list of entries, an enum is an integer, and `oneof` and `optional` are nothing.
    """
    known = [FileDescriptorProto.FromString(each.DESCRIPTOR.serialized_pb) for each in (field_mask_pb2, wrappers_pb2)]
    file = FileDescriptorProto(name="wire.proto", syntax="proto3", dependency=[each.name for each in known])
    messages = {name: f".{name}" for name in fields} | {name: f".google.protobuf.{name}" for name in _WELL_KNOWN}

    def add_field(message: DescriptorProto, written: str, name: str) -> None:
        type_ = written.lstrip("*{}")
        field = message.field.add(name=name, number=len(message.field) + 1)
        field.label = field.LABEL_OPTIONAL if type_ == written else field.LABEL_REPEATED
        if written.startswith("{}"):
            entry = message.nested_type.add(name=f"{name.title()}Entry", options={"map_entry": True})
            add_field(entry, "string", "key")
            add_field(entry, type_, "value")
            field.type, field.type_name = field.TYPE_MESSAGE, f".{message.name}.{entry.name}"
        elif type_ in messages:
            field.type, field.type_name = field.TYPE_MESSAGE, messages[type_]
        else:
            field.type = FieldDescriptorProto.Type.Value(f"TYPE_{type_.upper()}")

    for message_name, listed in fields.items():
        message = file.message_type.add(name=message_name)
        for written, name in map(str.split, filter(None, listed.split(","))):
            add_field(message, written, name)
    classes = message_factory.GetMessages([*known, file], descriptor_pool.DescriptorPool())
    return {name: classes[name] for name in fields}


@asynccontextmanager
async def serving_grpc(service: Servable, host: str, port: int) -> AsyncIterator[None]:
    server = Server([service])
    with binding(host, port):
        await server.start(host, port)
    try:
        yield
    finally:
        server.close()
