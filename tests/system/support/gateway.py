"""An HTTP gateway in front of a server, which a test tells how to treat requests."""

import contextlib
import http.client
import json
import ssl
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self

from harness.ports import LOOPBACK
from harness.proxy import Listener

Answer = tuple[int, bytes]


@dataclass(frozen=True)
class Request:
    method: str
    path: str  # With the query.
    headers: Message
    body: bytes

    @property
    def is_bulk(self) -> bool:
        return self.path.startswith("/_bulk")

    @property
    def changes_an_index(self) -> bool:
        is_scroll = self.path.startswith("/_search")
        return self.path == "/_aliases" or (self.method in ("PUT", "DELETE") and not is_scroll)

    def with_body(self, body: bytes) -> Self:
        return replace(self, body=body)


def error(status: int, kind: str, reason: str = "") -> Answer:
    return status, json.dumps({"error": {"type": kind, "reason": reason}}).encode()


class Gateway:
    """`treat` answers each request; with None, the connection is closed instead."""

    def __init__(self, server: Listener, tls: ssl.SSLContext | None = None) -> None:
        self._server = server
        self.requests: list[Request] = []
        self.treat: Callable[[Request], Answer | None] = self.forward
        self._listener = ThreadingHTTPServer((LOOPBACK, 0), self._handler())
        self._listener.handle_error = lambda *_: None  # Clients are killed, and refuse handshakes.
        if tls:
            self._listener.socket = tls.wrap_socket(
                self._listener.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if tls else 'http'}://{LOOPBACK}:{self._listener.server_port}"
        threading.Thread(target=self._listener.serve_forever, args=[0.01], daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._listener.shutdown()
        self._listener.server_close()

    def forward(self, request: Request) -> Answer:
        connection = http.client.HTTPConnection(LOOPBACK, self._server.port, timeout=120)
        with contextlib.closing(connection):
            headers = {"Content-Type": request.headers.get("Content-Type", "application/json")}
            if etag := request.headers.get("If-Match"):
                headers["If-Match"] = etag
            connection.request(request.method, request.path, request.body or None, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()

    def _handler(self) -> type[BaseHTTPRequestHandler]:
        gateway = self

        class Handler(BaseHTTPRequestHandler):
            protocol_version = "HTTP/1.1"
            disable_nagle_algorithm = True

            def serve(self) -> None:
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                request = Request(self.command, self.path, self.headers, body)
                gateway.requests.append(request)
                if not (answer := gateway.treat(request)):
                    self.close_connection = True
                    return
                self.send_response(answer[0])
                self.send_header("Content-Length", str(len(answer[1])))
                self.end_headers()
                self.wfile.write(answer[1])

            do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

            def log_message(self, *_: Any) -> None:
                pass

        return Handler


@contextlib.contextmanager
def gateway_before(mirror: Any, tls: ssl.SSLContext | None = None) -> Iterator[Gateway]:
    """Leads a Mirror's search sink through a new gateway."""
    with Gateway(mirror.sink.server, tls) as gateway:
        mirror.sink.options["url"] = gateway.url
        mirror.set_up()
        yield gateway
