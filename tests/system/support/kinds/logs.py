"""The JSON Lines and webhook sinks, judged by folding their events into the latest state."""

import base64
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from harness.folded_log import FoldedLog, whole_lines
from harness.receiver import Answer, Receiver, Request, accept
from harness.server import Document
from support.kind import Kind
from support.needs import MIRROR, REFUSALS
from support.shims import preloading
from support.sinks import Sink

WEBHOOK_SECRET = "whsec_" + base64.b64encode(b"a signing key for the tests").decode()


class LogSink(Sink):
    @abstractmethod
    def events(self) -> list[Document]:
        """All that it has accepted, in order."""

    def copy(self, target: str, soft_deletes: bool = False) -> FoldedLog:
        return FoldedLog(self.events, target)

    def documents(self, target: str) -> dict[Any, Document]:
        return {document["_id"]: document for document in self.copy(target).documents()}


@contextmanager
def full_disk_library() -> Iterator[dict[str, str]]:
    with tempfile.TemporaryDirectory() as folder:
        yield preloading("full_disk", Path(folder))


class JsonLinesSink(LogSink):
    """It stalls on a full disk, which only the process of the `mirror` fixture sees."""

    def __init__(self, fixture: Callable[[str], Any], name: str) -> None:
        self._fixture = fixture
        self.path: Path = fixture("tmp_path") / f"{name}.jsonl"
        self.journal = self.path.with_name(f".{self.path.name}.leafcutter")
        self._disk_is_full = self.path.with_suffix(".full")

    def settings(self, target: str = "{collection}") -> Document:
        return {"type": "jsonl", "path": str(self.path)}

    def events(self) -> list[Document]:
        return whole_lines(self.path)

    def make_stallable(self, only_the_log: bool = False) -> None:
        # The journal's name holds the log's, but not its whole path.
        full = str(self.path) if only_the_log else self.path.name
        switches = {"DISK_IS_FULL": str(self._disk_is_full), "DISK_HOLDS": full}
        self._fixture("mirror").environment |= self._fixture("shared")(full_disk_library) | switches

    @contextmanager
    def stalled(self) -> Iterator[None]:
        self._disk_is_full.touch()
        try:
            yield
        finally:
            self._disk_is_full.unlink()


def refuse_bad(request: Request) -> Answer:
    """Quotes the request, as receivers do."""
    is_bad = any("bad" in (event.get("fullDocument") or {}) for event in request.events)
    return Answer(422, body=request.body) if is_bad else Answer()


class WebhookSink(LogSink):
    def __init__(self) -> None:
        self.receiver = Receiver()
        self._settings = {"type": "webhook", "url": self.receiver.url, "secret": WEBHOOK_SECRET}

    def settings(self, target: str = "{collection}") -> Document:
        return dict(self._settings)

    def events(self) -> list[Document]:
        return self.receiver.events()

    def refuse_bad_documents(self, target: str) -> None:
        self.receiver.answer = refuse_bad

    def accept_all_documents(self, target: str) -> None:
        self.receiver.answer = accept

    def make_impatient(self) -> None:
        self._settings["timeout"] = "1s"

    @contextmanager
    def stalled(self) -> Iterator[None]:
        is_over = threading.Event()

        def hang_up_at_the_end(_request: Request) -> None:
            is_over.wait()

        self.receiver.answer = hang_up_at_the_end
        try:
            yield
        finally:
            self.receiver.answer = accept
            is_over.set()

    def places_holding(self, text: str) -> list[str]:
        return ["the receiver"] if text in str(self.events()) else []

    def close(self) -> None:
        self.receiver.close()


LOGS = MIRROR | {
    "a later event of its key does not clear a log's reject": [
        "test_a_refused_document_is_parked_by_key_until_it_is_corrected",
        "test_later_good_version_or_delete_clears_a_reject",
        "test_a_document_on_which_the_pipeline_fails_is_parked",
    ],
    "verify skips a log": ["test_refused_document_is_listed_by_key_and_reason_while_the_rest_flow"],
    "a log may have had the collection before, so it gets a resync event and not just a copy": [
        "test_added_collection_alone_is_copied"
    ],
    "plain JSON spells some distinct _ids alike, so the fold cannot tell them apart": [
        "test_ids_that_look_alike_keep_distinct_and_stable_keys"
    ],
}

WEBHOOK = {
    "a refused event is sent again as it was, whatever has become of its document": [
        "test_on_reject_stop_goes_on_once_the_document_is_corrected"
    ],
    "the engine gives every log the same messages, so the JSON Lines sink runs these for both": [
        "test_deletes.py",
        "test_drops.py",
        "test_mirroring.py",
        "test_odd_documents.py",
        "test_renames.py",
        "test_resync_by_itself.py",
        "test_resync_command.py",
        "test_rules.py",
        "test_a_killed_copy_resumes_instead_of_starting_again",
        "test_a_quiet_collection_resumes_after_other_writes_roll_the_oplog",
        "test_a_restart_inside_a_transaction_ends_at_its_last_version",
        "test_ids_of_every_type_survive_a_kill_after_each_chunk",
        "test_memory_stays_within_the_budget_while_the_sink_is_stalled",
    ],
}

KINDS = {
    "jsonl": Kind(JsonLinesSink, LOGS | REFUSALS),
    "webhook": Kind(lambda _fixture, _name: WebhookSink(), LOGS | WEBHOOK),
}
