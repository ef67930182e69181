"""A server for AppendRows in front of the emulator: as strict as BigQuery, and faulty on demand."""

import contextlib
import json
import os
import queue
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from multiprocessing.connection import Connection, Listener
from pathlib import Path
from typing import Any, Self

from harness.append_server_messages import Append, End, Reply
from harness.bigquery import BigQueryEmulator, BigQueryError
from harness.process import Process
from harness.waiting import wait_for

REQUEST_LIMIT = 20_000_000

Answer = Reply | End
Treatment = Callable[[Append], Answer]

_WIRE_TYPES = {"STRING": "TYPE_STRING", "JSON": "TYPE_STRING", "TIMESTAMP": "TYPE_INT64"}


class AppendServer:
    """`treat` answers the requests of each stream in turn, and may block to hold one.

    `arrivals` has every request from the moment it came, and `written` those that were passed on.
    """

    def __init__(self, emulator: BigQueryEmulator) -> None:
        self._emulator = emulator
        self._streams: set[Connection] = set()
        self._lock = threading.Lock()
        self._cleanup = ExitStack()
        self.reset()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._listener, self._control, self._process = cleanup.enter_context(
                grpc_process("harness.append_server_main", self._emulator.grpc_address)
            )
            self.address: str = self._control.recv()
            threading.Thread(target=self._accept, daemon=True).start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def reset(self) -> None:
        self.treat: Treatment = self.write
        self.arrivals: list[Append] = []
        self.written: list[Append] = []

    def write(self, append: Append) -> Reply:
        """Has the emulator store the rows, if they fit their table. The stream may be long gone."""
        with self._lock:
            try:
                columns = self._emulator.table(append.dataset, append.table)["schema"]["fields"]
            except BigQueryError as error:
                if error.status != 404:
                    raise
                return Reply("NOT_FOUND", "Requested entity was not found.")
            types = {column["name"]: _WIRE_TYPES.get(column["type"]) for column in columns}
            if not append.types.items() <= types.items():
                return Reply("INVALID_ARGUMENT", "The rows' schema is not that of the table.")
            if refusal := refuse_rows(append, lambda row: not _fits(row, columns)):
                return refusal
            self._control.send(append.request)
            reply: Reply = self._control.recv()
            if reply.code == "OK":
                self.written.append(append)
            return reply

    def end_streams(self, end: End) -> None:
        """For streams that are idle."""
        for stream in list(self._streams):
            with contextlib.suppress(OSError):
                stream.send(end)

    @contextlib.contextmanager
    def frozen(self) -> Iterator[None]:
        """Nothing is read or answered meanwhile, and no connection closes."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    @property
    def open_streams(self) -> int:
        return len(self._streams)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while stream := self._listener.accept():
                threading.Thread(target=self._read, args=[stream], daemon=True).start()

    def _read(self, stream: Connection) -> None:
        waiting: queue.SimpleQueue[Append | None] = queue.SimpleQueue()
        threading.Thread(target=self._answer, args=[stream, waiting], daemon=True).start()
        self._streams.add(stream)
        with contextlib.suppress(EOFError, OSError):
            while append := stream.recv():
                self.arrivals.append(append)
                waiting.put(append)
        waiting.put(None)
        self._streams.remove(stream)

    def _answer(self, stream: Connection, waiting: queue.SimpleQueue[Append | None]) -> None:
        answer: Answer = Reply()
        while isinstance(answer, Reply):
            if not (append := waiting.get()):
                answer = End("OK", "")
            elif append.breach or append.size > REQUEST_LIMIT:
                answer = End("INVALID_ARGUMENT", append.breach or "The request is too large.")
            else:
                answer = self.treat(append)
            with contextlib.suppress(OSError):
                stream.send(answer)


@contextlib.contextmanager
def grpc_process(
    module: str, *arguments: str, **environment: str
) -> Iterator[tuple[Listener, Connection, Process]]:
    """Runs a module on the emulator's Python. It connects to the address in its first argument."""
    with (
        tempfile.TemporaryDirectory(prefix="leafcutter-grpc-") as folder,
        Listener(f"{folder}/socket", backlog=16) as listener,
        Process(
            [os.environ["BIGQUERY_PYTHON"], "-m", module, str(listener.address), *arguments],
            Path(folder, "server.log"),
            folder=Path(__file__).parent.parent,
            environment=environment,
        ) as process,
    ):
        accepted: list[Connection] = []
        threading.Thread(target=lambda: accepted.append(listener.accept()), daemon=True).start()
        wait_for(lambda: accepted or not process.running, f"{module} to start")
        if not accepted:
            raise ChildProcessError(f"{module} exited:\n{process.log[-4000:]}")
        with accepted[0] as connection:
            yield listener, connection, process


def refuse_rows(append: Append, is_bad: Callable[[dict[str, Any]], bool]) -> Reply | None:
    """The reply to a request with bad rows, if it has any. Like BigQuery's, it quotes them."""
    errors = {
        index: f"Field document: not valid in {str(row)[:2000]}"
        for index, row in enumerate(append.rows)
        if is_bad(row)
    }
    if not errors:
        return None
    first = next(iter(errors.values()))
    return Reply("INVALID_ARGUMENT", f"Errors found while processing rows. {first}", errors)


def _fits(row: dict[str, Any], columns: list[Any]) -> bool:
    for column in columns:
        if column["name"] not in row:
            if column.get("mode") == "REQUIRED":
                return False
        elif column["type"] == "JSON":
            try:
                json.loads(row[column["name"]])
            except ValueError:
                return False
    return True
