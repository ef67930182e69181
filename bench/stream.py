"""Redis and JSON Lines, against the rate at which the bare change stream can be read."""

import socket
import struct

import bson

from bench import workload
from bench.backlog import FIRST_DOCUMENTS, compare_with_ceiling, drain_in_turns
from bench.checking import Expectation
from bench.pipeline import StartedPipeline
from bench.report import Verdicts
from bench.testbed import JSON_LINES, REDIS, Measurement, Meter, Size, Testbed, testbed
from harness.ports import LOOPBACK
from harness.server import Document

_EVENTS_PER_READ = (1000, 5000)
_OP_MSG = 2013
# Its length, two ids, the operation, flags, and the kind of its one section.
_HEADER = struct.Struct("<iiiiIB")
_LONGEST_REPLY = 17 * 2**20
_IN_EACH_EVENT = b"\x02operationType\0"


def stream(size: Size, verdicts: Verdicts) -> None:
    changes = 2 * size.changes
    with testbed() as bed:
        workload.insert(bed.orders, FIRST_DOCUMENTS)
        results = drain_in_turns(
            bed,
            lambda: [
                *bare_readers(bed, changes),
                StartedPipeline(bed, REDIS),
                StartedPipeline(bed, JSON_LINES),
            ],
            lambda: workload.insert(bed.orders, changes, first=FIRST_DOCUMENTS),
            size.runs,
        )
    compare_with_ceiling("Inserts against the bare stream", results, changes, 0.8, verdicts)


def bare_readers(bed: Testbed, changes: int) -> list["BareReader"]:
    return [BareReader(bed, changes, batch) for batch in _EVENTS_PER_READ]


class BareReader:
    """A change stream with no options, read from a socket into one buffer and never decoded.

    A driver would copy each batch, and leave the server idle meanwhile.
    """

    def __init__(self, bed: Testbed, changes: int, batch: int) -> None:
        self.name = f"Bare stream, {batch:,} events a read"
        self._bed = bed
        self._changes = changes
        self._batch = batch
        self._seen = 0

    def prepare(self) -> None:
        self._start_at = self._bed.source.now()

    def drain(self) -> Measurement:
        orders = self._bed.orders
        stage = {"$changeStream": {"startAtOperationTime": self._start_at}}
        reply = bytearray(_LONGEST_REPLY)
        with socket.create_connection((LOOPBACK, self._bed.source.primary().port)) as server:

            def ask(command: Document) -> None:
                body = bson.encode(command | {"$db": orders.database.name})
                server.sendall(_HEADER.pack(_HEADER.size + len(body), 0, 0, _OP_MSG, 0, 0) + body)

            meter = Meter(self._bed)
            ask({"aggregate": orders.name, "pipeline": [stage], "cursor": {"batchSize": 0}})
            length = _receive(server, reply)
            cursor = bson.decode(reply[_HEADER.size : length])["cursor"]["id"]
            more = {"getMore": cursor, "collection": orders.name, "batchSize": self._batch}
            ask(more)
            while self._seen < self._changes:
                length = _receive(server, reply)
                # Before counting, so that the server never waits for this process.
                ask(more)
                if not (events := reply.count(_IN_EACH_EVENT, 0, length)):
                    break
                self._seen += events
            measurement = meter.read()
        orders.database.command("killCursors", orders.name, cursors=[cursor])
        return measurement

    def check(self, expectation: Expectation) -> None:
        if self._seen != self._changes:
            raise AssertionError(f"the bare stream had {self._seen} events, not {self._changes}")

    def discard(self) -> None:
        """It keeps nothing."""


def _receive(server: socket.socket, reply: bytearray) -> int:
    """Returns the length."""
    server.recv_into(reply, _HEADER.size, socket.MSG_WAITALL)
    length: int = _HEADER.unpack_from(reply)[0]
    rest = memoryview(reply)[_HEADER.size : length]
    if server.recv_into(rest, len(rest), socket.MSG_WAITALL) != len(rest):
        raise ConnectionError("the source closed the connection")
    return length
