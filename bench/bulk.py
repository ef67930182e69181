"""Indexes like Leafcutter's for the baselines, and the replay of ready-made bulk bodies."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from bench.checking import Expectation, plain_bodies
from bench.pipeline import Pipeline
from bench.testbed import OPENSEARCH, Measurement, Meter, Testbed
from harness.search_copy import SearchCopy
from harness.server import Document

_DOCUMENTS_PER_BODY = 1000
_FILLERS = 4
_SET_BY_THE_SERVER = ("index.creation_date", "index.provided_name", "index.uuid", "index.version.")


def leafcutter_layout(bed: Testbed) -> Document:
    """The mappings and settings that Leafcutter gives an index of the source as it is now."""
    pipeline = Pipeline(bed, OPENSEARCH)
    pipeline.prepare()
    (index,) = bed.search.indexes(pipeline.target()).values()
    pipeline.discard()
    settings = {
        name: value
        for name, value in index["settings"].items()
        if not name.startswith(_SET_BY_THE_SERVER)
    }
    return {"mappings": index["mappings"], "settings": settings}


class Index:
    def __init__(self, bed: Testbed, layout: Document) -> None:
        self.name = bed.new_place().name
        self.copy = SearchCopy(bed.search, self.name)
        self._bed = bed
        self._layout = layout

    def create(self) -> None:
        """With the documents that the source has now."""
        self._bed.search.call("PUT", f"/{self.name}", self._layout)
        self._documents = 0
        self.send(self.new_bodies(), _FILLERS)

    def new_bodies(self) -> list[bytes]:
        """For what has been inserted since the last call, with versions as Leafcutter's."""
        documents = list(itertools.islice(plain_bodies(self._bed.orders), self._documents, None))
        bodies = []
        for batch in itertools.batched(documents, _DOCUMENTS_PER_BODY):
            self._documents += len(batch)
            version = f'"version":{(1 << 28) + self._documents},"version_type":"external_gte"'
            items = (f'{{"index":{{"_id":"{key}",{version}}}}}\n{text}\n' for key, text in batch)
            bodies.append("".join(items).encode())
        return bodies

    def send(self, bodies: list[bytes], in_flight: int) -> None:
        def send_one(body: bytes) -> None:
            path = f"/{self.name}/_bulk?filter_path=errors"
            if self._bed.search.call("POST", path, body)["errors"]:
                raise AssertionError(f"{self.name} refused a document")

        with ThreadPoolExecutor(in_flight) as pool:
            list(pool.map(send_one, bodies))

    def drop(self) -> None:
        self._bed.search.drop(self.name)


class Replay:
    """The most that OpenSearch takes: the clock runs from the first request to the last answer."""

    def __init__(self, bed: Testbed, layout: Document, in_flight: int) -> None:
        self.name = f"Ready-made bodies, {in_flight} in flight"
        self._bed = bed
        self._index = Index(bed, layout)
        self._in_flight = in_flight

    def prepare(self) -> None:
        self._index.create()

    def drain(self) -> Measurement:
        bodies = self._index.new_bodies()
        meter = Meter(self._bed, OPENSEARCH)
        self._index.send(bodies, self._in_flight)
        return replace(meter.read(), source_cpu_seconds=0)

    def check(self, expectation: Expectation) -> None:
        expectation.check(self._index.copy)

    def discard(self) -> None:
        self._index.drop()
