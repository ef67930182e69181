"""Workers come and go."""

import signal
import time
from collections import defaultdict

import pytest

from harness.history import History
from harness.naive_rules import Rules
from harness.traffic import RULES, SECRET, RandomWriter
from harness.waiting import wait_for
from support.copying import fill, resyncs_in
from workers.fleet import PARTITIONS, SHORT_SESSIONS, every_case


@pytest.mark.sinks("search", *every_case("mongodb", "sqlite", "redis", "bigquery"))
def test_the_copy_converges_while_workers_come_and_go_and_the_broker_restarts(fleet, db, kafka):
    fleet.set_up_capture(RULES)
    fleet.set_up(source=SHORT_SESSIONS)
    writer = RandomWriter([db.users, db.orders], seed=1, pause_seconds=0.01)
    writer.populate(200)
    fleet.capture.run_once()
    fleet.capture.start()

    with writer:
        killed, stopped, lasting = fleet.start_several(3)
        assert fleet.group.shares() == [2 * PARTITIONS // 3] * 3
        fleet.group.wait_for_progress()
        killed.kill()
        second = fleet.spawn("run")
        fleet.group.wait_for_progress()
        assert stopped.terminate() == 0
        third = fleet.spawn("run")
        kafka.restart()
        fleet.group.wait_for_progress()

    fleet.worker = lasting
    fleet.wait_until_equal("users", "orders", timeout=180)
    fleet.group.wait_for_members(3)
    assert [worker.terminate() for worker in (lasting, second, third)] == [0, 0, 0]
    # It could have mended a loss.
    assert not resyncs_in(fleet.logs)
    assert not fleet.leaks(SECRET)


@pytest.mark.sinks("mongodb", *every_case("sqlite", "search", "redis", "bigquery"))
def test_a_frozen_worker_changes_nothing_once_its_partitions_are_anothers(fleet, db, sink):
    sink.make_stallable()
    fleet.set_up(source=SHORT_SESSIONS)
    fill(db.users, range(30))
    fleet.capture.run_once()
    frozen = fleet.start()
    fleet.group.wait_until_caught_up()
    with sink.stalled():
        db.users.update_many({}, {"$set": {"version": "old"}})
        fleet.capture.run_once()
        time.sleep(0.3)  # For it to have these in hand.
        frozen.send_signal(signal.SIGSTOP)

    db.users.update_many({}, {"$set": {"version": "new"}})
    db.users.delete_many({"_id": {"$lt": 10}})
    fleet.capture.run_once()
    fleet.start()
    fleet.group.wait_until_caught_up()
    fleet.assert_equal("users")
    offsets = fleet.group.offsets()
    starts = frozen.log.count("following changes")

    frozen.send_signal(signal.SIGCONT)
    frozen.wait_for_log("following changes", count=starts + 1)

    fleet.assert_equal("users")
    assert fleet.group.offsets() == offsets
    assert not resyncs_in(fleet.logs)


@pytest.mark.sinks("webhook")
def test_graceful_rebalances_repeat_and_reorder_nothing_in_a_log(fleet, db, sink):
    writer = RandomWriter([db.users], seed=2, window=10)
    writer.populate(10)
    fleet.capture.run_once()
    fleet.capture.start()
    history = History(db, {"users": Rules()})
    first = fleet.start()

    with writer:
        fleet.group.wait_for_progress()
        fleet.start()
        fleet.group.wait_for_progress()
        assert first.terminate() == 0
        fleet.group.wait_for_progress()
    fill(db.users, [-1])

    fleet.wait_until_equal("users")
    history.read()
    expected = history.count
    wait_for(lambda: len(sink.events()) >= expected + 10, "the last events")
    assert history.assert_logged(sink.events(), by_key=True) == expected
    stamps = defaultdict(list)
    for event in sink.events():
        stamps[event["documentKey"]["_id"]].append(event["meta"]["stamp"])
    assert all(each == sorted(set(each)) for each in stamps.values())


@pytest.mark.sinks("mongodb")
def test_run_once_beside_running_workers_waits_for_their_partitions_too(fleet, db):
    fill(db.users)
    fleet.capture.run_once()
    fleet.start()

    fill(db.users, range(10, 2000))
    fleet.carry()

    fleet.assert_equal("users")
