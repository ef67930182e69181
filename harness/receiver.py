"""A webhook's receiver on loopback, which answers as a test tells it to."""

import base64
import hmac
import json
import ssl
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from functools import cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Self

from harness.ports import LOOPBACK
from harness.server import Document


@dataclass(frozen=True)
class Answer:
    status: int = 204
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""


@dataclass
class Request:
    path: str
    headers: Message
    body: bytes
    is_accepted: bool = False

    @cached_property
    def events(self) -> list[Document]:
        return list(json.loads(self.body))

    def is_signed_with(self, secret: str) -> bool:
        """As the Standard Webhooks specification says."""
        key = base64.b64decode(secret.removeprefix("whsec_"))
        prefix = f"{self.headers['webhook-id']}.{self.headers['webhook-timestamp']}."
        digest = hmac.digest(key, prefix.encode() + self.body, "sha256")
        signatures = self.headers.get("webhook-signature", "").split()
        return f"v1,{base64.b64encode(digest).decode()}" in signatures


def accept(_request: Request) -> Answer:
    return Answer()


class Receiver:
    """Records each POST, and replies with what `answer` gives; for None it hangs up.

    With `certificate`, a PEM file that also holds the key, it speaks TLS.
    """

    def __init__(self, certificate: Path | None = None) -> None:
        self.requests: list[Request] = []
        self.answer: Callable[[Request], Answer | None] = accept
        self._server = _Server((LOOPBACK, 0), _Handler)
        self._server.receiver = self
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://{LOOPBACK}:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def events(self) -> list[Document]:
        """Of the requests that were accepted, in order and with any repeats."""
        return [event for each in list(self.requests) if each.is_accepted for event in each.events]


class _Server(ThreadingHTTPServer):
    receiver: Receiver


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        try:
            super().handle()
        except (ConnectionError, ssl.SSLError):
            return  # The sender was killed, or has given up.

    def do_POST(self) -> None:
        size = int(self.headers["Content-Length"])
        request = Request(self.path, self.headers, self.rfile.read(size))
        answer = None
        if len(request.body) == size:
            self.server.receiver.requests.append(request)
            answer = self.server.receiver.answer(request)
        if answer is None:
            self.close_connection = True
            return
        request.is_accepted = 200 <= answer.status < 300
        self.send_response(answer.status)
        for name, value in {**answer.headers, "Content-Length": str(len(answer.body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(answer.body)

    def log_message(self, *_: Any, **__: Any) -> None:
        pass
