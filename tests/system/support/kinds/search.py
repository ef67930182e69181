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

from harness.opensearch import OpenSearch, SearchClient
from harness.proxy import ByteProxy
from harness.search_copy import SearchCopy
from harness.server import Document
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
        names = (re.sub(r"-\d+-\d+$", "", name) for name in self.indexes())
        return {name.removeprefix(f"{self.prefix}.") for name in names}

    def drop(self, target: str) -> None:
        self.server.drop(self.name(target))

    def wipe(self) -> None:
        self.server.call("DELETE", f"/{self.prefix}.*")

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


KINDS = {
    "search": Kind(lambda fixture, name: SearchSink(fixture("shared")(common_server), name)),
}
