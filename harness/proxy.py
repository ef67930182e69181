"""A proxy in front of one server that misbehaves on demand."""

import contextlib
import socket
import threading
from collections.abc import Callable, Iterator
from typing import Protocol, Self

from harness.ports import LOOPBACK, address_of
from harness.server import Document
from harness.wire import parse_message, read_message

Choice = Callable[[Document], bool]
_Parser = Callable[[bytes], Document]


class Listener(Protocol):
    @property
    def port(self) -> int:
        """On loopback."""


class _Link:
    """A client's connection, and the one to the server that carries it on."""

    def __init__(self, client: socket.socket, server: socket.socket) -> None:
        self.client = client
        self.server = server
        self.withholds_reply = False
        self.detached = False  # The server's end now belongs to a CapturedRequest.
        self.reply = b""
        self.replied = threading.Event()
        for end in (client, server):
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def cut(self) -> None:
        _hang_up(self.client)
        if not self.detached:
            _hang_up(self.server)


class CapturedRequest:
    """A request whose sender gets no answer, and that reaches the server only on deliver()."""

    command: Document
    _message: bytes
    _link: _Link

    def __init__(self, chosen: Choice, parse: _Parser) -> None:
        self._chosen = chosen
        self._parse = parse
        self._captured = threading.Event()

    @property
    def captured(self) -> bool:
        return self._captured.is_set()

    def wait(self, timeout: float = 60) -> Document:
        """Returns the command once it has been captured."""
        if not self._captured.wait(timeout):
            raise TimeoutError("no request of the chosen kind came by")
        return self.command

    def deliver(self, timeout: float = 60) -> Document:
        """Sends it on its own connection, even if the sender is gone. Returns the answer."""
        self.wait(timeout)
        self._link.server.sendall(self._message)
        if not self._link.replied.wait(timeout):
            raise TimeoutError("the server did not answer the late request")
        return self._parse(self._link.reply)

    def _offer(self, link: _Link, message: bytes) -> bool:
        if self.captured or not self._chosen(command := self._parse(message)):
            return False
        self.command, self._message, self._link = command, message, link
        link.detached = True
        self._captured.set()
        return True


class Proxy:
    """For MongoDB.

    Reach it with `deployment.direct_uri(proxy.address)`, or the driver finds a way around it.
    It cannot read TLS, nor choose among compressed requests.
    """

    def __init__(self, server: Listener) -> None:
        self._server_port = server.port
        self._listener = socket.create_server((LOOPBACK, 0))
        self.address = address_of(self._listener)
        self._lock = threading.Lock()
        self._links: set[_Link] = set()
        self._captures: list[CapturedRequest] = []
        self._observers: list[Callable[[Document], object]] = []
        self._withheld: Choice | None = None
        self._requests_flow = threading.Event()
        self._replies_flow = threading.Event()
        self.resume()
        _in_background(self._accept)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        _hang_up(self._listener)
        self._listener.close()
        with self._lock:
            for link in self._links:
                link.detached = False
        self.cut()
        self.resume()

    def stall(self) -> None:
        """Forwards nothing, on old connections or new, and closes none."""
        self._requests_flow.clear()
        self.hold_replies()

    @contextlib.contextmanager
    def losing_requests(self) -> Iterator[None]:
        """A stall whose requests never arrive."""
        self.stall()
        try:
            yield
        finally:
            self.cut()
            self.resume()

    def hold_replies(self, to: Choice | None = None) -> None:
        """Requests take effect, but no answer returns: to any, or to the chosen commands."""
        self._withheld = to
        self._replies_flow.clear()

    def resume(self) -> None:
        """Ends a stall or a hold. What was held up is delivered, however late."""
        self._requests_flow.set()
        self._replies_flow.set()
        self._withheld = None

    def cut(self) -> None:
        """Closes every connection. New ones are accepted."""
        with self._lock:
            for link in self._links:
                link.cut()

    def capture(self, chosen: Choice) -> CapturedRequest:
        """Keeps back the next command for which `chosen` is true."""
        captured = CapturedRequest(chosen, self._parse)
        with self._lock:
            self._captures.append(captured)
        return captured

    def stop_capturing(self) -> None:
        """Gives up on the commands that have not come. Those captured can still be delivered."""
        with self._lock:
            self._captures.clear()

    def record(self) -> list[Document]:
        """Returns a list to which every command from now on is appended."""
        commands: list[Document] = []
        self._observers.append(commands.append)
        return commands

    def _read(self, connection: socket.socket) -> bytes:
        return read_message(connection)

    def _parse(self, message: bytes) -> Document:
        return parse_message(message)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                _in_background(self._serve, client)

    def _serve(self, client: socket.socket) -> None:
        with (
            client,
            contextlib.suppress(OSError),
            socket.create_connection((LOOPBACK, self._server_port)) as server,
        ):
            link = _Link(client, server)
            with self._lock:
                self._links.add(link)
            requests = _in_background(self._forward_requests, link)
            self._forward_replies(link)
            requests.join()
            with self._lock:
                self._links.discard(link)

    def _forward_requests(self, link: _Link) -> None:
        with contextlib.suppress(OSError):
            while True:
                message = self._read(link.client)
                self._requests_flow.wait()
                if not self._intercept(link, message):
                    link.server.sendall(message)
        link.cut()

    def _intercept(self, link: _Link, message: bytes) -> bool:
        for observer in self._observers:
            observer(self._parse(message))
        withheld = self._withheld
        link.withholds_reply = withheld is not None and withheld(self._parse(message))
        with self._lock:
            return any(capture._offer(link, message) for capture in self._captures)

    def _forward_replies(self, link: _Link) -> None:
        with contextlib.suppress(OSError):
            while True:
                message = self._read(link.server)
                if link.detached:
                    link.reply = message
                    link.replied.set()
                    break
                if link.withholds_reply or self._withheld is None:
                    self._replies_flow.wait()
                link.client.sendall(message)
        link.detached = False
        link.cut()


class ByteProxy(Proxy):
    """For any protocol. A command or an answer is `{"bytes": ...}`, with what one read gave.

    So only a request that is small, and sent in one piece, can be captured whole.
    """

    def _read(self, connection: socket.socket) -> bytes:
        if not (piece := connection.recv(1 << 20)):
            raise ConnectionError("closed by the peer")
        return piece

    def _parse(self, message: bytes) -> Document:
        return {"bytes": message}


def _hang_up(connection: socket.socket) -> None:
    # Unlike close(), this wakes the thread that is reading from it.
    with contextlib.suppress(OSError):
        connection.shutdown(socket.SHUT_RDWR)


def _in_background(work: Callable[..., None], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
