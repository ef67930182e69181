"""Requests that get no reply, or get it late."""

import signal

import pytest

from bigquery.faults.treatments import keys_in, slow, stalled, times_written, wait_until_written
from harness.append_server_messages import Reply
from harness.waiting import wait_for
from support.checkpoints import wait_for_checkpoint
from support.copying import fill

MIB = 2**20


@pytest.fixture(autouse=True)
def copied(mirror, db):
    fill(db.users, [0])
    mirror.run_once()


def test_further_requests_leave_while_the_first_reply_is_held(mirror, db, appends):
    mirror.set_up(sink={"timeout": "10m"})
    fill(db.users, range(1, 13), pad="x" * 400_000)
    appends.reset()

    with stalled(appends, then_write=True):
        mirror.start()
        wait_for(
            lambda: len(calls := [each.call for each in appends.arrivals]) > len(set(calls)),
            "a second request on one stream",
        )
        assert not appends.written

    wait_for(lambda: len(times_written(appends)) == 12, "every row")
    assert set(times_written(appends).values()) == {1}


def test_kill_while_replies_are_held_loses_nothing(mirror, source, db, appends, make_sink):
    mirror.set_up(more_sinks={"prompt": make_sink("sqlite").settings()})
    worker = mirror.start()

    with stalled(appends) as held:
        fill(db.users, [1])
        wait_for(lambda: held, "a request")
        fill(db.users, [2])
        # Only an empty batch can take the other sink past this write, which nobody watches.
        source.client.unwatched.notes.insert_one({})
        wait_for_checkpoint(mirror, source.now(), "prompt")
        worker.kill()
        wait_for(lambda: not appends.open_streams, "the last request to be held too")

    assert set(times_written(appends)) == {0}
    mirror.run_once()
    mirror.assert_equal("users")


def test_stall_times_out_and_its_request_changes_nothing_when_it_lands_late(mirror, db, appends):
    mirror.set_up(sink={"timeout": "1s"})
    worker = mirror.start()

    with stalled(appends) as held:
        fill(db.users, [1, 2])
        wait_for(lambda: held, "a request")
        worker.wait_for_log("sink copy: unhealthy, retrying: an append")
    worker.wait_for_log("sink copy: working again")
    db.users.update_one({"_id": 1}, {"$set": {"n": "later"}})
    db.users.delete_one({"_id": 2})
    mirror.wait_until_equal("users")

    assert 1 in keys_in(held[0])
    for append in held:
        assert appends.write(append) == Reply()
    mirror.assert_equal("users")


@slow
def test_receiver_that_stops_reading_times_out_and_recovers(mirror, db, appends):
    mirror.set_up(sink={"timeout": "2s"})
    worker = mirror.start()
    fill(db.users, [1])
    wait_until_written(appends, 1)

    with appends.frozen():
        # More than the windows of HTTP/2 and TCP take, so that sending itself stalls.
        fill(db.users, [2], text="\1" * 3_000_000)
        worker.wait_for_log("sink copy: unhealthy")

    wait_until_written(appends, 2)
    mirror.wait_until_equal("users")


@slow
@pytest.mark.parametrize("signals", [1, 2])
def test_stop_under_a_stall_ends_before_the_timeout_and_loses_nothing(mirror, db, appends, signals):
    mirror.set_up(sink={"timeout": "10m"})
    worker = mirror.start()

    with stalled(appends) as held:
        fill(db.users, [1])
        wait_for(lambda: held, "a request")
        worker.send_signal(signal.SIGTERM)
        if signals == 2:
            worker.wait_for_log("stopping")
            worker.send_signal(signal.SIGTERM)
        assert worker.wait() == 0
    assert "stopped before all was delivered" in worker.log

    mirror.run_once()
    mirror.assert_equal("users")


@slow
def test_memory_stays_within_the_budget_under_a_stall(mirror, db, appends):
    budget, document, program, count = 64 * MIB, 4_000_000, 40 * MIB, 75
    mirror.set_up(sink={"timeout": "10m"})
    worker = mirror.start()

    with appends.frozen():
        appends.treat = lambda _: Reply()
        for key in range(1, count + 1):
            fill(db.users, [key], pad="x" * document)

    wait_for(lambda: len(appends.arrivals) > count, "every row", 120)
    assert worker.peak_rss_bytes < budget + program + 8 * document
