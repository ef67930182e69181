"""The process behind Acknowledger. It decodes nothing until it is asked what it has received.

It speaks just enough HTTP/2 itself, since Python's gRPC would take several times the CPU, on cores
that the source needs.
"""

import queue
import socket
import struct
import sys
import threading
import time
from contextlib import suppress
from multiprocessing.connection import Client

from harness.append_server_main import Call, Response
from harness.ports import LOOPBACK, address_of

_DATA, _HEADERS, _SETTINGS, _PING, _WINDOW_UPDATE = 0, 1, 4, 6, 8
_ACK, _END_HEADERS = 1, 4
_PREFACE_BYTES = 24
# The length and the kind share the first word. Then the flags, and the stream.
_FRAME = struct.Struct(">IBI")
# Whether a gRPC message is compressed, and its length.
_MESSAGE = struct.Struct(">BI")
_WINDOW = 2**30
_WIDE_WINDOW_AND_LONG_FRAMES = struct.pack(">HIHI", 4, _WINDOW, 5, 2**24 - 1)
_STATUS_200_AND_CONTENT_TYPE = b"\x88\x0f\x10\x10application/grpc"
_RESPONSE = Response(append_result={}).SerializeToString()
_WARM_BYTES = 400 * 2**20

# For each connection its requests, each in the frames that carried it.
_received: list[list[list[bytes]]] = []


def _frame(kind: int, payload: bytes = b"", stream: int = 0, flags: int = 0) -> bytes:
    return _FRAME.pack(len(payload) << 8 | kind, flags, stream) + payload


def _widen(by: int, stream: int = 0) -> bytes:
    return _frame(_WINDOW_UPDATE, by.to_bytes(4), stream)


class Connection:
    """Carries one call, whose client sends one request at a time."""

    def __init__(self, client: socket.socket, delay: float) -> None:
        client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._client = client
        self._delay = delay
        self._sending = threading.Lock()
        self._due: queue.SimpleQueue[tuple[float, bytes]] = queue.SimpleQueue()
        self._requests: list[list[bytes]] = []
        self._missing_bytes = 0
        _received.append(self._requests)
        threading.Thread(target=self._read, daemon=True).start()
        threading.Thread(target=self._send_when_due, daemon=True).start()

    def _read(self) -> None:
        with self._client, suppress(OSError):
            self._receive(_PREFACE_BYTES)
            self._send(_frame(_SETTINGS, _WIDE_WINDOW_AND_LONG_FRAMES) + _widen(_WINDOW))
            while True:
                word, flags, stream = _FRAME.unpack(self._receive(_FRAME.size))
                kind, payload = word & 0xFF, self._receive(word >> 8)
                if kind == _DATA and payload:
                    self._take(payload, stream)
                elif kind == _HEADERS:
                    self._send(_frame(kind, _STATUS_200_AND_CONTENT_TYPE, stream, _END_HEADERS))
                elif kind in (_SETTINGS, _PING) and not flags & _ACK:
                    self._send(_frame(kind, payload if kind == _PING else b"", flags=_ACK))

    def _take(self, data: bytes, stream: int) -> None:
        if not self._missing_bytes:
            self._missing_bytes = _MESSAGE.size + _MESSAGE.unpack_from(data)[1]
            self._requests.append([])
        self._requests[-1].append(data)
        self._missing_bytes -= len(data)
        assert self._missing_bytes >= 0, "two requests share a frame"
        if self._missing_bytes:
            return
        size = sum(map(len, self._requests[-1]))
        reply = _frame(_DATA, _MESSAGE.pack(0, len(_RESPONSE)) + _RESPONSE, stream)
        reply += _widen(size) + _widen(size, stream)
        if self._delay:
            self._due.put((time.monotonic() + self._delay, reply))
        else:
            self._send(reply)

    def _send_when_due(self) -> None:
        """Each reply is late by the same, however many are waiting."""
        with suppress(OSError):
            while True:
                due_at, reply = self._due.get()
                time.sleep(max(0, due_at - time.monotonic()))
                self._send(reply)

    def _receive(self, length: int) -> bytes:
        data = b""
        # A signal, such as the one that freezes this process, cuts a read short.
        while len(data) < length:
            if not (more := self._client.recv(length - len(data), socket.MSG_WAITALL)):
                raise ConnectionError
            data += more
        return data

    def _send(self, frames: bytes) -> None:
        with self._sending:
            self._client.sendall(frames)


def main(bench_address: str, delay: str) -> None:
    listener = socket.create_server((LOOPBACK, 0))

    def accept() -> None:
        while True:
            Connection(listener.accept()[0], float(delay))

    threading.Thread(target=accept, daemon=True).start()
    # Touched and freed, for the requests to come.
    bytearray(_WARM_BYTES)
    with Client(bench_address) as bench, suppress(EOFError):
        bench.send(address_of(listener))
        while bench.recv():
            while _received:
                call, requests = Call(), _received.pop()
                while requests:
                    bench.send(call.read(b"".join(requests.pop(0))[_MESSAGE.size :]))
            bench.send(None)


if __name__ == "__main__":
    main(*sys.argv[1:])
