"""A checkpoint covers only what its sink has accepted, and is good for the next start."""

from itertools import count

import pytest

from harness import oracle
from harness.waiting import wait_for
from support.checkpoints import saved_record, wait_for_checkpoint
from support.commands import verb


def let_empty_batches_pass(source, proxy):
    commands = proxy.record()

    def three_have_passed():
        source.now()
        return [*map(verb, commands)].count("getMore") > 3

    wait_for(three_have_passed, "empty batches")


def test_an_idle_position_is_not_saved_ahead_of_an_unanswered_write(
    mirror, db, sink, source, source_proxy
):
    sink.make_stallable()
    db.users.insert_one({"_id": 0})
    mirror.set_up()
    worker = mirror.start()
    worker.wait_for_log("copied")
    with sink.stalled():
        db.users.insert_one({"_id": 1})
        let_empty_batches_pass(source, source_proxy)
        worker.kill()
    assert 1 not in sink.documents("users")
    mirror.start()
    mirror.wait_until_equal("users")


def test_a_stalled_sink_holds_up_no_other_and_misses_nothing(mirror, db, sink, source, make_sink):
    sink.make_stallable()
    healthy = make_sink("sqlite")
    db.users.insert_many({"_id": n} for n in range(20))
    mirror.set_up(more_sinks={"healthy": healthy.settings()})
    worker = mirror.start()
    worker.wait_for_log("copied", count=2)
    with sink.stalled():
        db.users.delete_many({"_id": {"$lt": 5}})
        db.users.update_many({}, {"$set": {"seen": True}})
        db.users.insert_one({"_id": 20})
        wait_for_checkpoint(mirror, source.now(), "healthy")
        worker.kill()
    oracle.assert_equal(db.users, healthy.copy("users"))
    mirror.start()
    mirror.wait_until_equal("users")
    oracle.assert_equal(db.users, healthy.copy("users"))


@pytest.mark.source("small_oplog_server")
def test_a_quiet_collection_resumes_after_other_writes_roll_the_oplog(mirror, db, source):
    db.quiet.insert_one({"_id": 0})
    mirror.set_up({"quiet": {}})
    worker = mirror.start()
    db.quiet.insert_one({"_id": 1})
    last_event = source.now()

    def rolled():
        # A little at a time, so that the oplog never overtakes the stream itself.
        db.busy.insert_one({"pad": "x" * 200_000})
        wait_for_checkpoint(mirror, source.now())
        return source.oplog_start(source.primary()) > last_event

    wait_for(rolled, "the oplog to roll over", 120)
    worker.kill()
    db.quiet.insert_one({"_id": 2})
    mirror.start()
    mirror.wait_until_equal("quiet")
    assert "resync" not in mirror.logs
    assert "copying" not in mirror.worker.log


def test_the_collection_of_the_last_event_may_leave_the_file(mirror, db):
    db.users.insert_one({"_id": 0})
    db.orders.insert_one({"_id": 0})
    mirror.set_up({"users": {}, "orders": {}})
    worker = mirror.start()
    worker.wait_for_log("copied", count=2)
    db.orders.insert_many({"_id": n} for n in (1, 2))
    mirror.wait_until_equal("orders")
    assert worker.terminate() == 0

    mirror.set_up({"users": {}})
    db.users.insert_one({"_id": 1})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    assert "warning" not in worker.log
    assert "copying" not in worker.log


def test_the_state_of_one_replica_set_is_refused_on_another(mirror, db, sink, small_oplog_server):
    db.users.insert_one({"_id": 1})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    worker.kill()
    mirror.environment["SOURCE_URI"] = small_oplog_server.uri()
    refusal = mirror.command("run").expect(1).stderr
    assert "belongs to another deployment" in refusal
    assert "source.uri" in refusal
    mirror.assert_equal("users")


@pytest.mark.parametrize("events", [1, 2, 3])
def test_a_restart_inside_a_transaction_ends_at_its_last_version(
    mirror, db, sink, source, source_proxy, events
):
    db.users.insert_one({"_id": 0})
    mirror.set_up(source={"batch": 1})
    worker = mirror.start()
    worker.wait_for_log("copied")
    before = source.now()
    wait_for_checkpoint(mirror, before)
    worker.kill()
    with source.client.start_session() as session, session.start_transaction():
        db.users.insert_one({"_id": 1, "version": 1}, session=session)
        db.users.update_one({"_id": 1}, {"$set": {"version": 2}}, session=session)
        db.users.delete_one({"_id": 1}, session=session)
        db.users.insert_one({"_id": 1, "version": 3}, session=session)
    with db.watch(start_at_operation_time=before) as stream:
        token = [next(stream) for _ in range(events)][-1]["_id"]["_data"]

    # Each reply has one event, starting with the reply that opens the stream.
    replies = count(2)
    source_proxy.hold_replies(lambda command: "getMore" in command and next(replies) > events)
    worker = mirror.start()
    stem = token[: token.index("5A1004") + 38]  # Through the collection's UUID, without the key.
    wait_for(lambda: saved_record(mirror, "head")["token"] == stem, "a checkpoint inside it")
    worker.kill()
    source_proxy.resume()

    # To the end, since a lookup makes the copy equal for a moment before the delete arrives.
    mirror.run_once()
    mirror.assert_equal("users")
    assert sink.documents("users")[1]["version"] == 3
