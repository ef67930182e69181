"""The process behind Acknowledger. It decodes nothing until it is asked what it has received."""

import os
import queue
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Client

import grpc

from harness.append_server_main import Call, Response, serve

_ACKNOWLEDGED = Response(append_result={}).SerializeToString()
_WARM_BYTES = 400 * 2**20

_Headers = dict[str, str]
_calls: list[tuple[_Headers, list[bytes]]] = []


def _acknowledge(requests: Iterator[bytes], headers: _Headers, delay: float) -> Iterator[bytes]:
    """Each reply is due `delay` after its own request, however many are waiting."""
    received: list[bytes] = []
    _calls.append((headers, received))
    due: queue.SimpleQueue[float | None] = queue.SimpleQueue()

    def read() -> None:
        with suppress(grpc.RpcError):
            for request in requests:
                received.append(request)
                due.put(time.monotonic() + delay)
        due.put(None)

    threading.Thread(target=read, daemon=True).start()
    for due_at in iter(due.get, None):
        time.sleep(max(0, due_at - time.monotonic()))
        yield _ACKNOWLEDGED


def main(bench_address: str, delay: str) -> None:
    _server, address = serve(
        lambda requests, call: _acknowledge(
            requests, dict(call.invocation_metadata()), float(delay)
        )
    )
    # Touched and freed, for the requests to come.
    bytearray(_WARM_BYTES)
    with Client(bench_address) as bench, suppress(EOFError):
        bench.send(address)
        while bench.recv():
            while _calls:
                headers, requests = _calls.pop()
                for append in map(Call(headers).read, requests):
                    bench.send(append)
            bench.send(None)
    os._exit(0)


if __name__ == "__main__":
    main(*sys.argv[1:])
