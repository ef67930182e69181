"""Rows and requests that BigQuery will not take."""

import pytest

from bigquery.faults.treatments import (
    VALUE,
    fail_next,
    keys_in,
    refuse_rows_with_value,
    rejects,
    slow,
    times_written,
    traces_of_value,
)
from harness.append_server import REQUEST_LIMIT
from harness.append_server_messages import End, Reply
from support.copying import fill
from workers.fleet import every_case

EARLIER_REQUEST_LIMIT = 10_000_000


@pytest.fixture(autouse=True)
def copied(mirror, db):
    fill(db.users, [0])
    mirror.run_once()


def keep_to_earlier_limit(appends, refusal):
    appends.treat = lambda append: (
        refusal if append.size > EARLIER_REQUEST_LIMIT else appends.write(append)
    )


def test_only_refused_rows_are_parked_without_their_values_until_a_retry(mirror, db, appends):
    refuse_rows_with_value(appends)
    bad = {1, 2, 9, 17, 24, 40}
    for key in range(1, 41):
        collection = db.users if key % 3 else db.orders
        collection.insert_one({"_id": key, "a": VALUE if key in bad else "", "pad": "x" * 60_000})

    mirror.command("run", "--once").expect(3)

    refused = [each for each in appends.arrivals if bad & set(keys_in(each))]
    assert len(refused) > len({each.table for each in refused}) == 2
    assert times_written(appends) == dict.fromkeys(set(range(41)) - bad, 1)
    assert {(each["collection"], each["id"]) for each in rejects(mirror)} == {
        ((db.users if key % 3 else db.orders).full_name, key) for key in bad
    }
    assert not traces_of_value(mirror)

    appends.treat = appends.write
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users", "orders")
    assert not rejects(mirror)


@slow
def test_retry_of_a_row_that_is_still_refused_leaves_it_parked(mirror, db, appends):
    refuse_rows_with_value(appends)
    fill(db.users, [1, 2], a=VALUE)
    mirror.command("run", "--once").expect(3)
    db.users.replace_one({"_id": 1}, {})

    mirror.command("rejects", "retry").expect(3)

    assert [each["id"] for each in rejects(mirror)] == [2]
    assert set(times_written(appends)) == {0, 1}


@slow
def test_rows_that_are_refused_one_reply_at_a_time_are_all_parked(mirror, db, appends):
    refuse_rows_with_value(appends)
    refuse_all = appends.treat

    def name_only_the_first(append):
        reply = refuse_all(append)
        return Reply(reply.code, reply.message, dict(list(reply.row_errors.items())[:1]))

    appends.treat = name_only_the_first
    db.users.insert_many({"_id": key, "a": VALUE * (key % 2)} for key in range(1, 21))

    mirror.command("run", "--once").expect(3)

    assert {each["id"] for each in rejects(mirror)} == set(range(1, 21, 2))
    assert times_written(appends) == dict.fromkeys(range(0, 21, 2), 1)


@slow
def test_refused_row_is_parked_though_the_stream_drops_before_the_rest_is_written(
    mirror, db, appends
):
    refuse_rows_with_value(appends)
    refuse, drops = appends.treat, [End()]
    appends.treat = lambda append: (
        drops.pop() if drops and 2 not in keys_in(append) else refuse(append)
    )
    db.users.insert_many({"_id": key, "a": VALUE * (key == 2)} for key in (1, 2, 3))

    mirror.command("run", "--once").expect(3)

    assert not drops
    assert [each["id"] for each in rejects(mirror)] == [2]
    assert set(times_written(appends)) == {0, 1, 3}


def test_on_reject_stop_halts_at_a_refused_row_and_skips_nothing(mirror, db, appends):
    mirror.set_up(sink={"on_reject": "stop"})
    refuse_rows_with_value(appends)
    db.users.insert_many({"_id": key, "a": VALUE * (key == 2)} for key in (1, 2, 3))

    for _ in range(2):
        assert "_id 2:" in mirror.command("run").expect(1).stderr
    assert not rejects(mirror)
    assert not traces_of_value(mirror)

    appends.treat = appends.write
    mirror.run_once()
    mirror.assert_equal("users")


@pytest.mark.parametrize("kind", [Reply, *every_case(End)])
def test_invalid_request_halts_and_parks_nothing(mirror, db, appends, kind):
    fail_next(appends, kind, "INVALID_ARGUMENT")
    fill(db.users, [1, 2], a=VALUE)

    assert "INVALID_ARGUMENT" in mirror.command("run").expect(1).stderr
    assert not rejects(mirror)
    assert not traces_of_value(mirror)

    mirror.run_once()
    mirror.assert_equal("users")


@slow
def test_halt_gives_the_cause_when_that_is_not_about_a_row(mirror, db, appends):
    cause, code = (
        "Input schema has more fields than BigQuery schema",
        "SCHEMA_MISMATCH_EXTRA_FIELDS",
    )
    appends.treat = lambda _: Reply("INVALID_ARGUMENT", cause, storage_error=code)
    fill(db.users, [1])

    assert f"INVALID_ARGUMENT ({code}): {cause}" in mirror.command("run").expect(1).stderr


@slow
def test_large_row_is_not_parked_for_a_server_that_is_short_of_memory(mirror, db, appends):
    answers = [Reply(), End("RESOURCE_EXHAUSTED", "Bandwidth exhausted or memory limit exceeded")]
    appends.treat = lambda _: answers.pop()
    fill(db.users, [1], text="\1" * 1_800_000)

    mirror.run_once()

    assert not answers


@slow
def test_large_row_is_not_parked_for_a_table_that_has_gone(mirror, db, sink, appends):
    def drop_table(append):
        sink.drop("users")
        appends.treat = appends.write
        return Reply("INVALID_ARGUMENT", "The table has changed.")

    appends.treat = drop_table
    fill(db.users, [1], text="\1" * 1_800_000)

    assert "parked" not in mirror.run_once().stderr
    mirror.assert_equal("users")


@slow
def test_invalid_request_that_is_large_but_within_every_limit_halts(mirror, db, appends):
    fail_next(appends, Reply, "INVALID_ARGUMENT")
    fill(db.users, [1], text="x" * 9_500_000)

    assert "INVALID_ARGUMENT" in mirror.command("run").expect(1).stderr
    assert not rejects(mirror)


def test_row_over_the_request_limit_is_parked_with_the_limit_named(mirror, db, appends):
    # JSON takes six bytes for each of these.
    db.users.insert_many([{"_id": 1}, {"_id": 2, "text": "\1" * 3_400_000}, {"_id": 3}])

    mirror.command("run", "--once").expect(3)

    (reject,) = rejects(mirror)
    assert reject["id"] == 2
    assert "20 MB" in reject["reason"]
    assert set(times_written(appends)) == {0, 1, 3}
    assert max(each.size for each in appends.arrivals) <= REQUEST_LIMIT


@slow
def test_rows_around_the_request_limit_arrive_or_are_parked_unsent(mirror, db, appends):
    appends.treat = lambda _: Reply()
    for key, room in enumerate((100_000, 10_000, 4000, 2000, 1000, 500, 250), 1):
        db.users.insert_one({"_id": key, "text": "\1" * ((REQUEST_LIMIT - room) // 6)})

    mirror.command("run", "--once").expect(3)

    sent = [key for each in appends.arrivals for key in keys_in(each)]
    assert 1 in sent
    assert sorted(sent + [each["id"] for each in rejects(mirror)]) == list(range(8))
    assert max(each.size for each in appends.arrivals) <= REQUEST_LIMIT


@slow
@pytest.mark.parametrize(
    "refusal",
    [
        Reply("INVALID_ARGUMENT"),
        End("INVALID_ARGUMENT"),
        End("RESOURCE_EXHAUSTED", "Received message larger than max"),
    ],
    ids=["reply", "stream", "transport"],
)
def test_under_the_earlier_limit_only_a_row_over_it_is_parked(mirror, db, appends, refusal):
    keep_to_earlier_limit(appends, refusal)
    db.users.insert_many([{"_id": 1}, {"_id": 2, "text": "\1" * 1_800_000}, {"_id": 3}])

    mirror.command("run", "--once").expect(3)

    (reject,) = rejects(mirror)
    assert reject["id"] == 2
    assert "10 MB" in reject["reason"]
    assert set(times_written(appends)) == {0, 1, 3}


@slow
def test_under_the_earlier_limit_a_larger_change_arrives_in_parts(mirror, db, appends):
    keep_to_earlier_limit(appends, End("INVALID_ARGUMENT"))
    # It is in the document, and in the description of the update.
    db.users.update_one({"_id": 0}, {"$set": {"text": "x" * 6_000_000}})
    fill(db.users, range(1, 13), text="x" * 1_000_000)

    mirror.run_once()

    mirror.assert_equal("users")
    assert max(each.size for each in appends.arrivals) <= EARLIER_REQUEST_LIMIT
