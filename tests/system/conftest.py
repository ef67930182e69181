"""Servers last for the whole run of one pytest worker; each test has databases of its own."""

import secrets
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cache
from pathlib import Path
from typing import Any

import pytest
from pymongo.database import Database

from harness.deployment import Standalone
from harness.leafcutter import Leafcutter
from harness.proxy import Proxy
from harness.redis_server import RedisServer
from harness.replica_set import ReplicaSet
from harness.server import Document
from support.kinds import KINDS
from support.mirror import Mirror
from support.sinks import Sink
from support.states import MongoState, RedisState

# With less, a server may refuse a document of 16 MiB as too large for its cache.
CACHE_GB = 1


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    """Runs a test on every sink, or on those that `@pytest.mark.sinks(...)` names."""
    if "sink_kind" in metafunc.fixturenames:
        chosen = metafunc.definition.get_closest_marker("sinks")
        file, test = metafunc.definition.path.name, metafunc.function.__name__
        fitting = [name for name, kind in KINDS.items() if kind.takes(file, test)]
        metafunc.parametrize("sink_kind", chosen.args if chosen else fitting)


@pytest.fixture(scope="session")
def shared() -> Iterator[Callable[[Any], Any]]:
    """`shared(Server)` gives the one `with Server()` of this worker, started on first use."""
    with ExitStack() as running:
        yield cache(lambda make: running.enter_context(make()))


@pytest.fixture(scope="session")
def source_server() -> Iterator[ReplicaSet]:
    with ReplicaSet(cache_gb=CACHE_GB) as server:
        yield server


@pytest.fixture(scope="session")
def target_server() -> Iterator[ReplicaSet]:
    with ReplicaSet(cache_gb=CACHE_GB) as server:
        yield server


@pytest.fixture(scope="session")
def standalone_server() -> Iterator[Standalone]:
    with Standalone(cache_gb=CACHE_GB) as server:
        yield server


@pytest.fixture(scope="session")
def small_oplog_server() -> Iterator[ReplicaSet]:
    with ReplicaSet(oplog_mb=1) as server:
        yield server


@pytest.fixture
def source(request: pytest.FixtureRequest) -> ReplicaSet:
    """`source_server`, or the fixture that `@pytest.mark.source(...)` names."""
    chosen = request.node.get_closest_marker("source")
    return request.getfixturevalue(chosen.args[0] if chosen else "source_server")


@pytest.fixture
def db(source: ReplicaSet) -> Iterator[Database[Document]]:
    """An empty database on the source."""
    database = source.client[f"shop{secrets.token_hex(4)}"]
    yield database
    source.client.drop_database(database.name)


@pytest.fixture
def make_sink(request: pytest.FixtureRequest) -> Iterator[Callable[[str], Sink]]:
    """Takes a key of KINDS."""
    made: list[Sink] = []

    def make(kind: str) -> Sink:
        made.append(KINDS[kind].make(request.getfixturevalue, f"copy{secrets.token_hex(4)}"))
        return made[-1]

    yield make
    for each in made:
        each.close()


@pytest.fixture
def sink(sink_kind: str, make_sink: Callable[[str], Sink]) -> Sink:
    return make_sink(sink_kind)


@pytest.fixture
def mirror(
    tmp_path: Path, source: ReplicaSet, db: Database[Document], sink: Sink
) -> Iterator[Mirror]:
    with Mirror(tmp_path, source.uri(), db, sink) as pipeline:
        yield pipeline


@pytest.fixture
def source_proxy(source: ReplicaSet, mirror: Mirror) -> Iterator[Proxy]:
    """Stands between `mirror` and the source."""
    with Proxy(source.primary()) as proxy:
        mirror.environment["SOURCE_URI"] = source.direct_uri(proxy.address)
        yield proxy


@pytest.fixture
def leafcutter(tmp_path: Path) -> Iterator[Leafcutter]:
    """For a test that writes the whole file itself."""
    with Leafcutter(tmp_path) as program:
        yield program


@pytest.fixture(params=["mongodb", "redis"])
def state(
    request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory
) -> Iterator[MongoState | RedisState]:
    """A state store on a server."""
    if request.param == "redis":
        with RedisServer(tmp_path_factory.mktemp("redis")) as server:
            yield RedisState(server)
        return
    store = MongoState(request.getfixturevalue("target_server"))
    yield store
    store.server.client.drop_database(store.database)
