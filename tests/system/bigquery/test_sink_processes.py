"""Several processes that write to one dataset."""

import signal

import pytest

from harness.redis_server import RedisServer
from harness.traffic import RULES, SECRET, RandomWriter
from harness.waiting import wait_for
from support.copying import fill
from support.partitions import run_partitions_once, share_of
from support.states import keep_state, overtake_frozen_leader

pytestmark = pytest.mark.sinks("bigquery")


def test_the_history_has_every_change_after_a_copy_under_writes_and_kills(mirror, db, sink):
    writer = RandomWriter([db.users], seed=37, pause_seconds=0.01)
    writer.populate(300)
    mirror.set_up({"users": RULES}, sink={"deletes": "soft"}, memory="1MiB")
    mirror.start().kill()
    with db.users.watch() as stream:
        with writer:
            for _ in range(4):
                worker = mirror.start()
                goal = writer.counts.total() + 20
                wait_for(lambda goal=goal: writer.counts.total() >= goal, "more writes")
                assert worker.running, worker.log
                worker.kill()
        db.users.insert_one({"_id": -1})
        made = []
        while not made or made[-1][0] != "-1":
            event = next(stream)
            made.append((str(event["documentKey"]["_id"]), event["operationType"]))
    mirror.run_once()

    mirror.assert_equal("users")
    changes = [row for row in sink.changes("users") if row["provenance"] != "copy"]
    once_each = {row["change_id"]: (row["_id"], row["operation"]) for row in changes}
    assert sorted(once_each.values()) == sorted(made)
    assert mirror.leaks(SECRET) == []


def test_partitions_share_the_tables_and_each_sweeps_only_its_keys(mirror, db, sink):
    fill(db.users, range(40))
    run_partitions_once(mirror, 2)
    mirror.assert_equal("users")
    assert len(sink.changes("users")) == 40
    others = share_of(db.users, range(40), 2, 2)

    db.users.drop()
    mirror.command("run", "--once", "--partition", "1/2").expect(0)
    assert set(sink.documents("users")) == others

    mirror.command("run", "--once", "--partition", "2/2").expect(0)
    assert not sink.documents("users")
    drops = [row["details"] for row in sink.changes("users") if row["operation"] == "drop"]
    assert sorted(each["partition"] for each in drops) == ["1/2", "2/2"]


def test_what_a_thawed_leader_sends_does_not_reach_the_view(mirror, db, sink, tmp_path):
    fill(db.users)
    with RedisServer(tmp_path / "redis") as redis:
        keep_state(mirror, redis.url())
        old = mirror.start()
        mirror.wait_until_equal("users")
        new = mirror.worker = mirror.spawn("run")
        new.wait_for_log("ready to take over")
        old.send_signal(signal.SIGSTOP)
        overtake_frozen_leader(mirror, new)

        old.send_signal(signal.SIGCONT)
        old.wait_for_log("standing by")
        mirror.assert_equal("users")

        assert new.terminate() == 0
        mirror.worker = old
        fill(db.users, [12])
        mirror.wait_until_equal("users")
