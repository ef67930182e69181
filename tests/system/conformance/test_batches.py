"""`batch` and `memory`."""

import signal

import pytest

from harness import oracle
from harness.traffic import RandomWriter
from harness.waiting import wait_for

MIB = 2**20


@pytest.fixture
def linger(mirror, db, sink, make_sink):
    """Starts a sink that waits an hour for its batch to fill, and leaves nine documents waiting."""

    def start(**limits):
        prompt = make_sink("sqlite")
        db.create_collection("users")
        mirror.set_up(
            sink={"batch": {"linger": "60m", **limits}},
            source={"start": "now"},
            more_sinks={"prompt": prompt.settings()},
        )
        worker = mirror.start()
        for n in range(9):
            db.users.insert_one({"_id": n})
        oracle.wait_until_equal(db.users, prompt.copy("users"), worker=worker)
        assert sink.documents("users") == {}
        return worker

    return start


def test_a_lingering_batch_leaves_when_it_has_its_documents(mirror, db, linger):
    linger(documents=10)
    db.users.insert_one({"_id": 9})
    mirror.wait_until_equal("users")


def test_a_lingering_batch_leaves_when_it_has_its_bytes(db, sink, linger):
    linger(bytes="100kB")
    db.users.insert_one({"_id": 9, "pad": "x" * 100_000})
    wait_for(lambda: len(sink.documents("users")) >= 9, "the batch")


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT], ids=lambda each: each.name)
def test_a_stop_drains_what_was_read_and_exits_with_0(mirror, linger, stop):
    worker = linger()
    worker.send_signal(stop)
    assert worker.wait() == 0
    mirror.assert_equal("users")


def test_a_batch_that_never_fills_leaves_after_its_linger(mirror, db):
    mirror.set_up(sink={"batch": {"linger": "300ms"}})
    mirror.start()
    db.users.insert_one({"_id": 1})
    mirror.wait_until_equal("users")


def test_run_once_does_not_wait_out_the_linger(mirror, db):
    db.users.insert_one({"_id": 1})
    mirror.set_up(sink={"batch": {"linger": "60m"}})
    mirror.run_once(timeout=30)
    mirror.assert_equal("users")


@pytest.mark.parametrize("limit", [{"documents": 1}, {"bytes": "1B"}], ids=["documents", "bytes"])
def test_the_smallest_batches_lose_nothing(mirror, db, limit):
    writer = RandomWriter([db.users], seed=7)
    writer.populate(20)
    mirror.set_up(sink={"batch": limit})
    mirror.start()
    writer.write(40)
    mirror.wait_until_equal("users")


def test_memory_stays_within_the_budget_while_the_sink_is_stalled(mirror, db, sink):
    budget, document, program = 32 * MIB, 4_000_000, 40 * MIB
    sink.make_stallable()
    db.blobs.insert_one({"_id": 0})
    mirror.set_up(memory=f"{budget}B")
    worker = mirror.start()
    worker.wait_for_log("copied")
    idle = worker.peak_rss_bytes

    with sink.stalled():
        for n in range(1, 5 * budget // document):
            db.blobs.insert_one({"_id": n, "pad": "x" * document})
        wait_for(lambda: worker.peak_rss_bytes > idle + 2 * document, "the stream to be read")
    # The sink still gets them all, but the oracle need not read them back.
    db.blobs.delete_many({"_id": {"$gt": 2}})
    db.after.insert_one({"_id": 1})
    mirror.wait_until_equal("after", "blobs", timeout=120)
    assert worker.peak_rss_bytes < budget + program + 8 * document
