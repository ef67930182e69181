"""Errors of AppendRows that pass, and streams that break."""

from itertools import pairwise

import pytest

from bigquery.faults.treatments import (
    VALUE,
    fail_next,
    failure,
    keys_in,
    rejects,
    slow,
    times_written,
    traces_of_value,
    wait_until_written,
)
from harness.append_server_messages import End, Reply
from harness.traffic import RandomWriter
from harness.waiting import wait_for
from support.checkpoints import wait_for_checkpoint
from support.copying import fill, resyncs_in
from workers.fleet import every_case

PASSING = ("INTERNAL", "ABORTED", "UNAVAILABLE", "DEADLINE_EXCEEDED", "CANCELLED", "UNKNOWN")


@pytest.fixture
def worker(mirror, db, appends):
    fill(db.users, [0])
    worker = mirror.start()
    wait_until_written(appends, 0)
    return worker


def test_passing_errors_are_retried_without_a_trace_of_what_they_quote(mirror, db, appends, worker):
    faults = [(End, "OK"), *((kind, code) for kind in (Reply, End) for code in PASSING)]
    for key, (kind, code) in enumerate(faults, 1):
        failed = fail_next(appends, kind, code)
        fill(db.users, [key], a=VALUE)
        wait_until_written(appends, key)
        assert failed

    mirror.wait_until_equal("users")
    assert not rejects(mirror)
    assert not traces_of_value(mirror)


def test_streams_dropped_before_and_after_the_write_lose_nothing(mirror, db, appends):
    moments = ["before", "never", "after", "never"] * 2

    def treat(append):
        moment = moments.pop() if moments else "never"
        if moment == "before":
            return End()
        reply = appends.write(append)
        return End() if moment == "after" else reply

    writer = RandomWriter([db.users, db.orders], seed=1)
    writer.populate(10)
    mirror.run_once()
    writer.write(60)
    mirror.set_up(sink={"batch": {"documents": 10}})
    appends.treat = treat

    mirror.run_once()

    mirror.assert_equal("users", "orders")
    assert not moments


def test_stream_that_was_closed_while_idle_is_opened_again_quietly(mirror, db, appends, worker):
    for key, code in enumerate(("ABORTED", "UNAVAILABLE", "OK"), 1):
        wait_for_checkpoint(mirror, db.client.admin.command("hello")["operationTime"])
        appends.end_streams(End(code, "Closing the stream because it has been inactive."))
        wait_for(lambda: not appends.open_streams, "the streams to close")
        fill(db.users, [key])
        wait_until_written(appends, key)

    mirror.wait_until_equal("users")
    assert "unhealthy" not in worker.log


@pytest.mark.parametrize("kind", [Reply, *every_case(End)])
def test_quota_errors_are_waited_out_and_acknowledged_rows_are_not_sent_again(
    mirror, db, appends, kind
):
    fill(db.users, [0])
    fill(db.orders, [1])
    mirror.run_once()
    appends.reset()
    refused = []

    def treat(append):
        if not appends.written or len(refused) == 2:
            return appends.write(append)
        refused.append(append)
        return failure(kind, "RESOURCE_EXHAUSTED", append)

    appends.treat = treat
    fill(db.users, [2], a=VALUE)
    fill(db.orders, [3], a=VALUE)

    assert "quota" in mirror.run_once().stderr

    acknowledged, *attempts = appends.arrivals
    assert [keys_in(each) for each in attempts] == [keys_in(refused[0])] * 3
    assert keys_in(acknowledged) != keys_in(refused[0])
    # Only lower bounds, which a slow machine cannot break. The sink's clock counts milliseconds.
    pauses = [later.arrived_at - earlier.arrived_at for earlier, later in pairwise(attempts)]
    assert pauses[0] > 0.99 and pauses[1] > 1.99
    mirror.assert_equal("users", "orders")
    assert not traces_of_value(mirror)


@pytest.mark.parametrize("code", ["NOT_FOUND", *every_case("PERMISSION_DENIED")])
def test_new_table_that_appends_do_not_find_yet_is_waited_for(mirror, db, appends, code):
    fill(db.users)
    failed = fail_next(appends, End, code, times=2)

    log = mirror.run_once().stderr

    assert len(failed) == 2
    assert not resyncs_in(log)
    assert times_written(appends) == dict.fromkeys(range(10), 1)
    mirror.assert_equal("users")


@pytest.mark.parametrize("code", ["PERMISSION_DENIED", *every_case("NOT_FOUND")])
def test_table_that_is_gone_is_made_again_and_filled(mirror, db, emulator, appends, worker, code):
    def treat(append):
        reply = appends.write(append)
        return End(code, "It may not exist.") if reply.code == "NOT_FOUND" else reply

    appends.treat = treat
    first = appends.written[0]
    emulator.drop_table(first.dataset, first.table)
    fill(db.users, [1])

    wait_for(lambda: times_written(appends)[0] == 2, "the second copy")
    mirror.wait_until_equal("users")


@slow
def test_appends_that_stay_forbidden_are_reported_and_lose_nothing(mirror, db, appends, worker):
    appends.treat = lambda append: failure(End, "PERMISSION_DENIED", append)
    fill(db.users, [1], a=VALUE)

    worker.wait_for_log("PERMISSION_DENIED")
    worker.kill()

    assert not rejects(mirror)
    assert not traces_of_value(mirror)
    appends.treat = appends.write
    mirror.run_once()
    mirror.assert_equal("users")
