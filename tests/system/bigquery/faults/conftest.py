from collections.abc import Iterator

import pytest

from harness.append_server import AppendServer
from harness.bigquery import BigQueryEmulator
from support.gateway import Gateway


@pytest.fixture(scope="session")
def append_server(shared) -> Iterator[AppendServer]:
    with AppendServer(shared(BigQueryEmulator)) as server:
        yield server


@pytest.fixture
def appends(append_server: AppendServer) -> Iterator[AppendServer]:
    """Fails the test in which a request breaks the protocol."""
    append_server.reset()
    yield append_server
    assert not {each.breach for each in append_server.arrivals} - {""}


@pytest.fixture
def rest(emulator: BigQueryEmulator) -> Iterator[Gateway]:
    with Gateway(emulator) as gateway:
        yield gateway


@pytest.fixture
def sink(make_sink, appends: AppendServer, rest: Gateway):
    """Leads through `appends` and `rest`."""
    sink = make_sink("bigquery")
    sink.options["endpoint"] = {"rest": rest.url, "grpc": appends.address}
    return sink
