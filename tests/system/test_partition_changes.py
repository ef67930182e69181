"""A change of the number of partitions is a resync, and never a silent gap."""

import pytest

from harness.folded_log import FoldedLog, whole_lines
from harness.traffic import SECRET
from support.copying import fill, resyncs_in
from support.mirror import Mirror
from support.partitions import EVERY_CASE, run_partitions_once, share_of, start_partitions
from support.states import keep_state

REASON = "the number of partitions has changed"


def log_of(sink, k, count):
    path = sink.path if count == 1 else sink.path.with_suffix(f".{k}of{count}.jsonl")
    return whole_lines(path)


def keys_in(events, operation):
    return [each["documentKey"]["_id"] for each in events if each["operationType"] == operation]


@pytest.mark.sinks("mongodb", "sqlite", "redis", *(["search"] if EVERY_CASE else []))
def test_each_change_resyncs_also_back_to_a_former_number(mirror, db):
    fill(db.users, range(40))
    mirror.run_once()

    for step, count in enumerate([2, 3, 2, 1]):
        db.users.delete_many({"_id": {"$mod": [8, step]}})
        db.users.update_many({}, {"$set": {"step": step}})
        for log in run_partitions_once(mirror, count):
            assert resyncs_in(log) == {("copy", "users"): REASON}
        mirror.assert_equal("users")

    assert "resync" not in mirror.run_once().stderr


@pytest.mark.sinks("jsonl")
def test_logs_that_began_now_miss_no_event_and_hear_of_each_change(mirror, db, sink):
    fill(db.users, [-1])
    mirror.set_up(source={"start": "now"})
    mirror.command("run", "--once", "--partition", "1/2").expect(0)
    fill(db.users, range(20))
    # The second starts late, and still where the first did.
    run_partitions_once(mirror, 2)
    for k in (1, 2):
        assert set(keys_in(log_of(sink, k, 2), "insert")) == share_of(db.users, range(20), k, 2)

    for step, count in enumerate([1, 2], start=1):
        seen = [len(log_of(sink, k, count)) for k in range(1, count + 1)]
        passing = range(100 * step, 100 * step + 10)
        fill(db.users, passing)
        db.users.delete_many({"_id": {"$in": list(passing)}})
        run_partitions_once(mirror, count)
        for k, before in enumerate(seen, start=1):
            events = log_of(sink, k, count)
            news = events[before:]
            assert [each["reason"] for each in news if each["operationType"] == "resync"] == [
                REASON
            ]
            assert set(keys_in(news, "delete")) >= share_of(db.users, passing, k, count)
            held = {each["_id"] for each in FoldedLog(events.copy, "users").documents()}
            assert held == share_of(db.users, range(-1, 20), k, count)


@pytest.mark.sinks("webhook")
def test_webhook_can_tell_whose_drop_it_gets(mirror, db, sink):
    fill(db.users)
    run_partitions_once(mirror, 2)
    db.users.drop()

    run_partitions_once(mirror, 2)

    drops = [each.headers for each in sink.receiver.requests if b'"drop"' in each.body]
    assert {each["leafcutter-partition"] for each in drops} == {"1/2", "2/2"}
    assert len({each["webhook-id"] for each in drops}) == 2


@pytest.mark.sinks("jsonl")
def test_former_names_and_pauses_outlive_a_change(mirror, db, sink):
    fill(db.users, password=SECRET)
    mirror.set_up({"*": {}, "users": {"exclude": ["password"]}})
    mirror.run_once()
    db.users.rename("people")
    mirror.run_once()
    mirror.command("pause").expect(0)

    run_partitions_once(mirror, 2)
    assert not log_of(sink, 1, 2)
    mirror.command("resume").expect(0)
    run_partitions_once(mirror, 2)

    assert sum(len(FoldedLog(log_of(sink, k, 2).copy, "people").documents()) for k in (1, 2)) == 10
    assert not mirror.leaks(SECRET)


@pytest.mark.sinks("mongodb")
def test_another_number_is_refused_until_the_running_partitions_stop(mirror, db, state):
    fill(db.users, range(20))
    keep_state(mirror, state.url)
    processes = start_partitions(mirror, 2)

    assert "is running in 2 partitions" in mirror.command("run").expect(1).stderr
    assert "runs in 2 partitions" in mirror.command("resync", "--partition", "1/3").expect(2).stderr

    fill(db.users, range(20, 40))
    mirror.wait_until_equal("users")
    assert [process.terminate() for process in processes] == [0, 0]
    db.users.delete_many({"_id": {"$lt": 10}})
    assert all(REASON in log for log in run_partitions_once(mirror, 3))
    mirror.assert_equal("users")


@pytest.mark.sinks("sqlite")
def test_command_does_not_run_a_partition_that_has_its_state_elsewhere(
    mirror, db, sink, source, tmp_path
):
    fill(db.users, range(20))
    mirror.command("run", "--once", "--partition", "1/2").expect(0)
    with Mirror(tmp_path / "elsewhere", source.uri(), db, sink) as other:
        other.worker = other.spawn("run", "--partition", "2/2")
        other.wait_until_equal("users")

        assert "may be running elsewhere" in mirror.command("resync").expect(1).stderr

        mirror.command("resync", "--partition", "1/2").expect(0)
        fill(db.users, share_of(db.users, range(20, 40), 2, 2))
        other.wait_until_equal("users")


@pytest.mark.sinks("mongodb", "sqlite", "redis", "kafka", *(["search"] if EVERY_CASE else []))
def test_partitions_that_start_now_adopt_a_target_one_after_the_other(mirror, db, sink):
    db.users.insert_one({"_id": 0})
    sink.put("users", {"_id": 0})
    mirror.set_up(sink={"adopt": True}, source={"start": "now"})
    for k in (1, 2):
        mirror.command("run", "--once", "--partition", f"{k}/2").expect(0)

    fill(db.users, range(1, 20))
    assert not any(resyncs_in(log) for log in run_partitions_once(mirror, 2))
    assert set(range(1, 20)) <= set(sink.documents("users"))
