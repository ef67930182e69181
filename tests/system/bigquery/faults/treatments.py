"""Ways for an AppendServer to misbehave, and what the tests look for afterwards."""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

from harness.append_server import Answer, AppendServer, refuse_rows
from harness.append_server_messages import Append, End, Reply
from harness.leaks import files_holding
from harness.waiting import wait_for
from support.partitions import EVERY_CASE

# A value of a document, which BigQuery's errors quote.
VALUE = "QUOTED-VALUE"
_NOT_ABOUT_ROWS = {
    "RESOURCE_EXHAUSTED": "Exceeds 'AppendRows throughput' quota.",
    "NOT_FOUND": "Requested entity was not found.",
    "PERMISSION_DENIED": "Permission 'TABLES_UPDATE_DATA' denied (or it may not exist).",
    "UNAVAILABLE": "The service is currently unavailable.",
    "DEADLINE_EXCEEDED": "Deadline expired before the operation could complete.",
}


def slow(test):
    """It runs only with EVERY_CASE=1."""
    test.__test__ = EVERY_CASE
    return test


def failure(kind: type[Reply | End], code: str, append: Append) -> Answer:
    """It quotes a row, unless the code says that the failure is about something else."""
    return kind(code, _NOT_ABOUT_ROWS.get(code) or f"It failed at {str(append.rows[-1])[:1000]}")


def fail_next(server: AppendServer, kind: type[Reply | End], code: str, times: int = 1) -> list:
    """Returns the requests that have failed so far."""
    failed: list[Append] = []

    def treat(append: Append) -> Answer:
        if len(failed) >= times:
            return server.write(append)
        failed.append(append)
        return failure(kind, code, append)

    server.treat = treat
    return failed


def refuse_rows_with_value(server: AppendServer) -> None:
    server.treat = lambda append: (
        refuse_rows(append, lambda row: VALUE in row.get("document", "")) or server.write(append)
    )


@contextmanager
def stalled(server: AppendServer, then_write: bool = False) -> Iterator[list[Append]]:
    """Holds the first request of each stream, and gives those. By default they are then lost."""
    held: list[Append] = []
    released = threading.Event()

    def treat(append: Append) -> Answer:
        held.append(append)
        released.wait()
        return server.write(append) if then_write else End()

    server.treat = treat
    try:
        yield held
    finally:
        server.treat = server.write
        released.set()


def wait_until_written(server: AppendServer, key: int) -> None:
    """Cheaper than to ask the view."""
    wait_for(lambda: key in times_written(server), f"the row of {key}", interval=0.01)


def times_written(server: AppendServer) -> Counter[int]:
    return Counter(key for append in list(server.written) for key in keys_in(append))


def keys_in(append: Append) -> list[int]:
    return [int(row["_id"]) for row in append.rows if "_id" in row]


def rejects(mirror) -> list[dict]:
    return mirror.command("rejects", "list", "--json").expect(0).json()


def traces_of_value(mirror) -> list:
    """In logs, output and the state. BigQuery itself is meant to have it."""
    return files_holding(VALUE, mirror.folder)
