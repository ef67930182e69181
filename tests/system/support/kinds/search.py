"""The Elasticsearch sink, on one OpenSearch that all pytest workers share."""

import fcntl
import json
import os
import re
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from harness.opensearch import OpenSearch, SearchClient, SearchError
from harness.proxy import ByteProxy
from harness.search_copy import SearchCopy
from harness.server import Document
from harness.waiting import wait_for
from support.kind import Kind
from support.sinks import Sink


@contextmanager
def common_server() -> Iterator[SearchClient]:
    """The first worker to ask starts it, and stops it once the others have let go."""
    if not (run := os.environ.get("PYTEST_XDIST_TESTRUNUID")):
        with OpenSearch() as server:
            yield server
        return
    stem = Path(tempfile.gettempdir(), f"leafcutter-search-{run}")
    # The file holds the port while the server takes new users, each of whom locks the other file.
    with (
        open(f"{stem}.port", "a+") as port,
        open(f"{stem}.users", "a") as users,
        ExitStack() as own,
    ):
        fcntl.flock(port, fcntl.LOCK_EX)
        port.seek(0)
        if is_owner := not (number := port.read()):
            number = str(own.enter_context(OpenSearch()).port)
            print(number, file=port, flush=True)
        fcntl.flock(users, fcntl.LOCK_SH)
        fcntl.flock(port, fcntl.LOCK_UN)
        yield SearchClient(int(number))
        if is_owner:
            fcntl.flock(port, fcntl.LOCK_EX)
            port.truncate(0)
            fcntl.flock(port, fcntl.LOCK_UN)
            fcntl.flock(users, fcntl.LOCK_EX)


class SearchSink(Sink):
    """The indexes whose names start with `prefix` and a dot."""

    def __init__(self, server: SearchClient, prefix: str) -> None:
        self.server = server
        self.prefix = prefix
        self.options: Document = {"url": server.url}
        self._proxy: ByteProxy | None = None
        self._cleanup = ExitStack()

    def name(self, target: str) -> str:
        """As it stands in a path."""
        legal = re.sub(r'[\0- \\/*?"<>|,#:]', "_", target.lower())
        return quote(f"{self.prefix}.{legal}", safe="")

    def indexes(self) -> Document:
        return self.server.indexes(f"{self.prefix}.*")

    def settings(self, target: str = "{collection}") -> Document:
        return {"type": "elasticsearch", "target": f"{self.prefix}.{target}"} | self.options

    def copy(self, target: str, soft_deletes: bool = False) -> SearchCopy:
        return SearchCopy(self.server, self.name(target), soft_deletes)

    def documents(self, target: str) -> dict[Any, Document]:
        sources = self.copy(target).sources()
        ids = {key: int(key) if re.fullmatch(r"-?\d{1,19}", key) else key for key in sources}
        return {ids[key]: {"_id": ids[key]} | source for key, source in sources.items()}

    def put(self, target: str, document: Document) -> None:
        source = {name: value for name, value in document.items() if name != "_id"}
        text = json.dumps(source, separators=(",", ":")).encode()
        self.server.call("PUT", f"/{self.name(target)}/_doc/{document['_id']}", text)

    def remove(self, target: str, key: int) -> None:
        self.server.call("DELETE", f"/{self.name(target)}/_doc/{key}")

    def targets(self) -> set[str]:
        names = (re.sub(r"_\d+_\d+$", "", name) for name in self.indexes())
        return {name.removeprefix(f"{self.prefix}.") for name in names}

    def drop(self, target: str) -> None:
        self.server.drop(self.name(target))

    def wipe(self) -> None:
        # Leafcutter may be deleting an index that it has replaced.
        wait_for(
            lambda: self.server.call("DELETE", f"/{self.prefix}.*"), "a wipe", 30, (SearchError,)
        )

    def refuse_bad_documents(self, target: str) -> None:
        self._take_bad_for_an_address(target, ignore_malformed=False)

    def accept_all_documents(self, target: str) -> None:
        self._take_bad_for_an_address(target, ignore_malformed=True)

    def _take_bad_for_an_address(self, target: str, ignore_malformed: bool) -> None:
        address = {"type": "ip", "ignore_malformed": ignore_malformed}
        bad = {"type": "keyword", "fields": {"address": address}}
        self.server.call("PUT", f"/{self.name(target)}/_mapping", {"properties": {"bad": bad}})

    def make_stallable(self) -> None:
        if not self._proxy:
            self._proxy = self._cleanup.enter_context(ByteProxy(self.server))
        self.options["url"] = f"http://{self._proxy.address}"

    def make_impatient(self) -> None:
        self.make_stallable()
        self.options["timeout"] = "1500ms"

    def stalled(self) -> AbstractContextManager[None]:
        assert self._proxy
        return self._proxy.losing_requests()

    def places_holding(self, text: str) -> list[str]:
        return [
            name
            for name, about in self.indexes().items()
            if text in json.dumps([about, SearchCopy(self.server, quote(name, safe="")).sources()])
        ]

    def close(self) -> None:
        self._cleanup.close()
        self.wipe()


# These are about the engine, and ask nothing of a sink that the others do not.
_SLOW = [
    "test_broken_state.py",
    "test_checkpoints.py",
    "test_interrupted_copy.py",
    "test_lost_history.py",
    "test_rules.py",
    "test_a_batch_that_never_fills_leaves_after_its_linger",
    "test_a_killed_copy_resumes_instead_of_starting_again",
    "test_a_lingering_batch_leaves_when_it_has_its_bytes",
    "test_a_lingering_batch_leaves_when_it_has_its_documents",
    "test_a_pattern_skips_views_and_time_series_with_a_notice",
    "test_a_second_run_is_refused_but_a_restart_after_a_kill_is_not",
    "test_a_stop_drains_what_was_read_and_exits_with_0",
    "test_added_collection_alone_is_copied",
    "test_added_sink_alone_is_filled",
    "test_changed_rules_resync_that_collection_alone",
    "test_clustered_capped_and_case_insensitive_collections_are_mirrored",
    "test_collection_put_in_place_leaves_only_its_own_documents",
    "test_exclusion_under_a_misspelt_collection_is_refused",
    "test_exclusions_follow_a_collection_to_its_new_names",
    "test_halted_sink_stops_no_other_and_catches_up_later",
    "test_overwriting_a_string_of_9_mb_arrives",
    "test_removal_and_return_while_stopped_obey_the_policy",
    "test_repair_needs_no_state",
    "test_resync_covers_only_what_is_named",
    "test_run_once_does_not_wait_out_the_linger",
    "test_run_once_ends_while_writes_go_on",
    "test_sigterm_under_live_writes_exits_with_0_and_loses_nothing",
]

KINDS = {
    "search": Kind(
        lambda fixture, name: SearchSink(fixture("shared")(common_server), name), slow=_SLOW
    ),
}
