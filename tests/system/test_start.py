"""`source.start`: where the first run begins."""

from datetime import UTC, datetime

import pytest

from harness.waiting import wait_for

pytestmark = pytest.mark.sinks("sqlite")


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def keys_after_one_run(mirror, start):
    mirror.set_up(source={"start": start})
    mirror.run_once()
    return sorted(mirror.sink.documents("users"))


def test_copy_brings_what_exists(mirror, db):
    db.users.insert_one({"_id": 1})
    assert keys_after_one_run(mirror, "copy") == [1]


@pytest.mark.sinks("mongodb", "standalone", "sqlite")
def test_now_leaves_out_the_past_on_the_first_run_only(mirror, db):
    db.users.insert_one({"_id": 1})
    assert keys_after_one_run(mirror, "now") == []
    db.users.insert_one({"_id": 2})
    assert keys_after_one_run(mirror, "now") == [2]


def test_a_time_brings_the_changes_since(mirror, db, source):
    db.users.insert_one({"_id": 1})
    second = source.now().time + 1
    wait_for(lambda: source.now().time >= second, "the next second")
    db.users.insert_one({"_id": 2})
    assert keys_after_one_run(mirror, iso(second)) == [2]


@pytest.mark.parametrize("as_text", [False, True], ids=["document", "hex"])
def test_the_token_of_another_tool_brings_the_changes_after_it(mirror, db, source, as_text):
    db.create_collection("users")
    with db.users.watch([{"$match": {"operationType": "insert"}}]) as stream:
        # One transaction gives them one time, so only the token can tell them apart.
        with source.client.start_session() as session, session.start_transaction():
            db.users.insert_many(({"_id": n} for n in (1, 2, 3)), session=session)
        token = next(stream)["_id"]
    assert keys_after_one_run(mirror, token["_data"] if as_text else token) == [2, 3]


@pytest.mark.parametrize(
    ("start", "advice"),
    [
        ("2100-01-01T00:00:00Z", "is in the future"),
        ("yesterday", "must be copy, now, a time or a resume token"),
        ("2026-01-31T12:00:00", "with its zone"),
    ],
)
def test_an_impossible_start_is_refused(mirror, start, advice):
    mirror.set_up(source={"start": start})
    refusal = mirror.command("run").expect(2).stderr
    assert "leafcutter.yaml:4:" in refusal
    assert advice in refusal


@pytest.mark.source("small_oplog_server")
def test_a_start_that_the_oplog_has_forgotten_is_refused(mirror, db, source):
    db.users.insert_one({"_id": 1})
    forgotten = source.now()
    source.roll_oplog(forgotten)
    mirror.set_up(source={"start": iso(forgotten.time)})
    assert "use start: copy" in mirror.command("run").expect(2).stderr


@pytest.mark.sinks("mongodb", "standalone", "sqlite")
def test_now_is_refused_when_the_state_is_gone_but_the_target_is_ours(mirror, db):
    db.users.insert_one({"_id": 1})
    mirror.start().wait_for_log("copied")
    mirror.worker.kill()
    mirror.delete_state()
    mirror.set_up(source={"start": "now"})
    refusal = mirror.command("run").expect(2).stderr
    assert "would skip changes" in refusal
    assert "start: copy" in refusal
