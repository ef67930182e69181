"""The process behind AppendServer: it speaks gRPC, and leaves each decision to the test.

It runs on the emulator's Python, which has gRPC and Google's protocol definitions.
"""

import contextlib
import itertools
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from multiprocessing.connection import Client
from typing import Any
from urllib.parse import parse_qs

import grpc
from google.cloud.bigquery_storage_v1 import types
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, unknown_fields
from google.protobuf.message import DecodeError
from google.rpc import code_pb2

from harness.append_server_messages import Append, End, Reply
from harness.ports import LOOPBACK

Request = types.AppendRowsRequest.pb()
Response = types.AppendRowsResponse.pb()

_SERVICE = "google.cloud.bigquery.storage.v1.BigQueryWrite"
_DEFAULT_STREAM = re.compile(r"projects/[^/]+/datasets/([^/]+)/tables/([^/]+)/streams/_default")
_ANY_SIZE = ("grpc.max_receive_message_length", -1)
_MOST_CALLS = 64


class BreachError(Exception):
    """Something that BigQuery refuses, and that the emulator may let pass."""


def _require(condition: object, rule: str) -> None:
    if not condition:
        raise BreachError(rule)


@cache
def _row_class(descriptor: bytes) -> Any:
    """In a pool of its own, where a descriptor that is not self-contained does not resolve."""
    file = descriptor_pb2.FileDescriptorProto(name="row.proto", syntax="proto2")
    file.message_type.add().ParseFromString(descriptor)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName(file.message_type[0].name))


def _serve(append_rows: Any) -> tuple[Any, str]:
    """Starts a server whose handler takes and gives bytes. Returns it and its address."""
    methods = {"AppendRows": grpc.stream_stream_rpc_method_handler(append_rows)}
    handlers = [grpc.method_handlers_generic_handler(_SERVICE, methods)]
    server = grpc.server(ThreadPoolExecutor(_MOST_CALLS), handlers, options=[_ANY_SIZE])
    port = server.add_insecure_port(f"{LOOPBACK}:0")
    server.start()
    return server, f"{LOOPBACK}:{port}"


class Call:
    """Reads the requests of one stream, each in the light of those before it, and its `headers`."""

    _numbers = itertools.count()

    def __init__(self, headers: dict[str, str] | None = None) -> None:
        self._number = next(self._numbers)
        self._headers = headers
        self._stream = ""
        self._has_switched = False
        self._schema: Any = None

    def read(self, raw: bytes) -> Append:
        arrival = (self._number, time.monotonic(), len(raw))
        try:
            request = Request.FromString(raw)
            dataset, table = self._follow(request)
            rows = [self._decode(row) for row in request.proto_rows.rows.serialized_rows]
            _require(rows, "a request has rows")
        except (BreachError, DecodeError, TypeError) as error:
            return Append(*arrival, breach=str(error))
        request.write_stream = self._stream
        request.proto_rows.writer_schema.CopyFrom(self._schema)
        name_of = descriptor_pb2.FieldDescriptorProto.Type.Name
        fields = {each.name: name_of(each.type) for each in self._schema.proto_descriptor.field}
        return Append(*arrival, "", dataset, table, fields, rows, request.SerializeToString())

    def _follow(self, request: Any) -> tuple[str, str]:
        if not self._stream and self._headers is not None:
            routing = parse_qs(self._headers.get("x-goog-request-params", ""))
            _require(
                routing.get("write_stream") == [request.write_stream],
                "x-goog-request-params names the first write stream",
            )
            _require("authorization" not in self._headers, "an emulator is sent no credentials")
        has_schema = request.proto_rows.HasField("writer_schema")
        if request.write_stream and request.write_stream != self._stream:
            _require(has_schema, "the first request, and each change of table, has the schema")
            self._has_switched = bool(self._stream)
            self._stream = request.write_stream
        if has_schema:
            self._schema = request.proto_rows.writer_schema
        _require(request.write_stream or not self._has_switched, "each names its stream by now")
        _require(not request.HasField("offset"), "the default stream takes no offset")
        if not (name := _DEFAULT_STREAM.fullmatch(self._stream)):
            raise BreachError("write_stream names a table's default stream")
        return name[1], name[2]

    def _decode(self, raw: bytes) -> dict[str, Any]:
        row = _row_class(self._schema.proto_descriptor.SerializeToString()).FromString(raw)
        _require(not unknown_fields.UnknownFieldSet(row), "a row has only the schema's fields")
        return {field.name: value for field, value in row.ListFields()}


def _encode(reply: Reply) -> bytes:
    response = Response()
    if reply.code == "OK":
        response.append_result.SetInParent()
    else:
        response.error.code = code_pb2.Code.Value(reply.code)
        response.error.message = reply.message
    if reply.storage_error:
        response.error.details.add().Pack(types.StorageError.pb()(code=reply.storage_error))
    for index, message in reply.row_errors.items():
        response.row_errors.add(index=index, code="FIELDS_ERROR", message=message)
    return bytes(response.SerializeToString())


def _relay(test_address: str, requests: Iterator[bytes], context: Any) -> Iterator[bytes]:
    """Requests are read as they come, so the test sees those behind one that it holds."""
    test = Client(test_address)

    def report_arrivals() -> None:
        call = Call(dict(context.invocation_metadata()))
        with contextlib.suppress(grpc.RpcError):
            for raw in requests:
                test.send(call.read(raw))
        test.send(None)

    threading.Thread(target=report_arrivals, daemon=True).start()
    while isinstance(answer := test.recv(), Reply):
        yield _encode(answer)
    assert isinstance(answer, End)
    context.set_code(grpc.StatusCode[answer.code])
    context.set_details(answer.message)


def _write(append_rows: Any, request: bytes) -> Reply:
    try:
        (response,) = append_rows(iter([request]))
    except grpc.RpcError as error:
        return Reply(error.code().name, error.details())
    return Reply(code_pb2.Code.Name(response.error.code), response.error.message)


def main(test_address: str, emulator_address: str) -> None:
    emulator = grpc.insecure_channel(emulator_address, [("grpc.enable_http_proxy", 0)])
    append_rows = emulator.stream_stream(f"/{_SERVICE}/AppendRows", None, Response.FromString)
    _server, address = _serve(lambda *call: _relay(test_address, *call))
    with Client(test_address) as test, contextlib.suppress(EOFError):
        test.send(address)
        while True:
            test.send(_write(append_rows, test.recv()))
    # An ordinary exit would wait for the streams that are still open.
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
