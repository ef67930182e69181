"""Tell, cheaply and at once, whether a sink has a newly inserted document."""

import http.client
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from bson import ObjectId

from bench.pipeline import Pipeline
from bench.testbed import JSON_LINES, MONGODB, OPENSEARCH, REDIS, Testbed
from harness.ports import LOOPBACK

Probe = Callable[[ObjectId], bool]


@contextmanager
def probes(bed: Testbed, pipeline: Pipeline) -> Iterator[dict[str, Probe]]:
    """For each sink. Ask for documents in the order of their inserts, from now on."""
    collection = pipeline.in_target()
    with closing(http.client.HTTPConnection(LOOPBACK, bed.search.port)) as search:

        def is_indexed(key: ObjectId) -> bool:
            # By id, since a search would wait for the next refresh.
            search.request("HEAD", f"/{pipeline.target()}/_doc/{key}")
            with search.getresponse() as reply:
                return reply.status == http.HTTPStatus.OK

        every: dict[str, Probe] = {
            MONGODB: lambda key: collection.find_one(key, {"_id": 1}) is not None,
            OPENSEARCH: is_indexed,
            REDIS: lambda key: bool(pipeline.redis.exists(f"{pipeline.target()}:{key}")),
        }
        if JSON_LINES in pipeline.sinks:
            every[JSON_LINES] = _Tail(pipeline.log_path).has
        yield {sink: every[sink] for sink in pipeline.sinks}


class _Tail:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = path.stat().st_size

    def has(self, key: ObjectId) -> bool:
        wanted = f'"documentKey":{{"_id":"{key}"'.encode()
        with self._path.open("rb") as file:
            file.seek(self._offset)
            for line in file:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                if wanted in line:
                    return True
        return False
