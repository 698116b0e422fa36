"""A sidecar as a process, and a game's two ways to it. The gRPC client is made from proto/agones."""

import asyncio
import json
import os
import tempfile
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.resources import files
from pathlib import Path

import aiohttp
import grpc
from google.protobuf import descriptor_pb2, descriptor_pool, json_format, message_factory
from grpc_tools import protoc

from tests.programs import TRIMTAB
from tests.waiting import eventually
from trimtab_sandbox.startup import child_environment
from trimtab_sandbox.supervisor import Supervisor, free_port

INVALID_ARGUMENT, NOT_FOUND, ALREADY_EXISTS, RESOURCE_EXHAUSTED, OUT_OF_RANGE, UNIMPLEMENTED = 3, 5, 6, 8, 11, 12
HTTP_STATUS = {3: 400, 5: 404, 6: 409, 8: 429, 9: 400, 11: 400, 12: 501}


class RefusedError(Exception):
    def __init__(self, code, message):
        super().__init__(code, message)
        self.code = code


async def code_of(call):
    try:
        await call
    except RefusedError as error:
        return error.code
    return 0


class Sidecar:
    def __init__(self, folder, arguments):
        self.grpc_port, self.http_port = free_port(), free_port()
        self._supervisor, self._command = Supervisor(Path(tempfile.mkdtemp(dir=folder))), [*TRIMTAB, *arguments]

    async def __aenter__(self):
        ports = {"AGONES_SDK_GRPC_PORT": str(self.grpc_port), "AGONES_SDK_HTTP_PORT": str(self.http_port)}
        self._supervisor.start("sdk", self._command, os.environ | child_environment() | ports)
        await eventually(lambda: self.pid and '"started"' in self.log(), within=90)
        return self

    async def __aexit__(self, _type, error, _traceback):
        await self._supervisor.stop_all()
        if error:
            error.add_note(self.log())
        else:
            assert "Traceback" not in self.log()

    @property
    def pid(self):
        return self._supervisor.pids["sdk"]

    def log(self):
        return self._supervisor.log_of("sdk").read_text()


class Client:
    async def status(self):
        return (await self.call("GetGameServer"))["status"]

    async def state(self):
        return (await self.status())["state"]

    async def count(self, name, **fields):
        return await self.call("UpdateCounter", counterUpdateRequest={"name": name, **fields})

    async def set_list(self, name, **fields):
        return await self.call("UpdateList", list={"name": name, **fields}, update_mask=",".join(fields))


class Grpc(Client):
    def __init__(self, channel):
        self._channel = channel

    @classmethod
    @asynccontextmanager
    async def to(cls, sidecar):
        options = [("grpc.enable_http_proxy", 0)]
        async with grpc.aio.insecure_channel(f"127.0.0.1:{sidecar.grpc_port}", options) as channel:
            yield cls(channel)

    async def call(self, method, /, **fields):
        send, request = self._stub(method, "unary_unary")
        try:
            return _as_json(await send(json_format.ParseDict(fields, request())))
        except grpc.aio.AioRpcError as error:
            raise RefusedError(error.code().value[0], error.details()) from None

    async def health(self, times=1, every=0):
        async def pings():
            for _ in range(times):
                yield empty()
                await asyncio.sleep(every)

        send, empty = self._stub("Health", "stream_unary")
        await send(pings())

    async def watch(self):
        send, empty = self._stub("WatchGameServer", "unary_stream")
        async for message in send(empty()):
            yield _as_json(message)

    def _stub(self, name, shape):
        method = _methods()[name]
        request, reply = map(message_factory.GetMessageClass, (method.input_type, method.output_type))
        path = f"/{method.containing_service.full_name}/{name}"
        return getattr(self._channel, shape)(path, request.SerializeToString, reply.FromString), request


class Rest(Client):
    def __init__(self, session):
        self.session = session

    @classmethod
    @asynccontextmanager
    async def to(cls, sidecar):
        async with aiohttp.ClientSession(f"http://127.0.0.1:{sidecar.http_port}") as session:
            yield cls(session)

    async def call(self, method, /, **fields):
        body = fields.get("counterUpdateRequest") or fields.get("list") or fields
        name = body.pop("name", "")
        verb, path = {
            "GetGameServer": ("GET", "/gameserver"),
            "SetLabel": ("PUT", "/metadata/label"),
            "SetAnnotation": ("PUT", "/metadata/annotation"),
            "GetCounter": ("GET", f"/v1beta1/counters/{name}"),
            "UpdateCounter": ("PATCH", f"/v1beta1/counters/{name}"),
            "GetList": ("GET", f"/v1beta1/lists/{name}"),
            "UpdateList": ("PATCH", f"/v1beta1/lists/{name}"),
            "AddListValue": ("POST", f"/v1beta1/lists/{name}:addValue"),
            "RemoveListValue": ("POST", f"/v1beta1/lists/{name}:removeValue"),
        }.get(method, ("POST", f"/{method.lower()}"))
        return await self.request(verb, path, None if verb == "GET" else json.dumps(body))

    async def request(self, verb, path, body=None):
        async with self.session.request(verb, path, data=body) as response:
            reply = await response.json()
        if response.status != 200:
            assert (response.status, reply["details"]) == (HTTP_STATUS[reply["code"]], [])
            raise RefusedError(reply["code"], reply["message"])
        return reply

    async def health(self):
        await self.call("Health")

    async def watch(self):
        async with self.session.get("/watch/gameserver") as response:
            async for line in response.content:
                yield json.loads(line)["result"]


_as_json = partial(
    json_format.MessageToDict, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
)


@cache
def _methods():
    with tempfile.NamedTemporaryFile() as compiled:
        flags = [f"-I{files('grpc_tools') / '_proto'}", "--include_imports", f"--descriptor_set_out={compiled.name}"]
        assert protoc.main(["protoc", "-Iproto/agones", *flags, "sdk.proto", "beta.proto"]) == 0
        pool = descriptor_pool.DescriptorPool()
        for file in descriptor_pb2.FileDescriptorSet.FromString(Path(compiled.name).read_bytes()).file:
            pool.Add(file)
    services = map(pool.FindServiceByName, ("agones.dev.sdk.SDK", "agones.dev.sdk.beta.SDK"))
    return {method.name: method for service in services for method in service.methods}
