"""A connection that neither carries anything nor closes."""

import pytest

from harness.traffic import RandomWriter
from support.sinks import IMPATIENT


def wait_for_another(worker, text, earlier_log):
    worker.wait_for_log(text, 120, count=earlier_log.count(text) + 1)


@pytest.mark.sinks("sqlite")
def test_stalled_source_shows_as_unhealthy_and_recovers(mirror, source, db, source_proxy):
    mirror.environment["SOURCE_URI"] = source.direct_uri(source_proxy.address, **IMPATIENT)
    writer = RandomWriter([db.users], seed=1)
    writer.populate(100)
    worker = mirror.start()
    mirror.wait_until_equal("users")
    before = worker.log

    source_proxy.stall()
    writer.write(100)
    wait_for_another(worker, "source: unhealthy", before)
    source_proxy.resume()

    wait_for_another(worker, "source: working again", before)
    mirror.wait_until_equal("users")


def test_stalled_sink_shows_as_unhealthy_and_recovers(mirror, db, sink):
    sink.make_impatient()
    mirror.set_up()
    writer = RandomWriter([db.users], seed=1)
    writer.populate(100)
    worker = mirror.start()
    mirror.wait_until_equal("users")
    before = worker.log

    with sink.stalled():
        writer.write(100)
        wait_for_another(worker, "sink copy: unhealthy", before)

    wait_for_another(worker, "sink copy: working again", before)
    mirror.wait_until_equal("users")
