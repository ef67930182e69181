"""`kill -9` is an ordinary way to stop, and only one process ever writes."""

import random
import signal
from itertools import count

from harness.traffic import RULES, SECRET, RandomWriter
from harness.waiting import wait_for
from support.checkpoints import saved_record
from support.commands import reads_chunk
from support.mirror import Mirror
from support.odd_values import IDS_OF_EVERY_TYPE


def let_write(writer, steps):
    goal = writer.counts.total() + steps
    wait_for(lambda: writer.counts.total() >= goal, "more writes", interval=0.005)


def test_repeated_kills_under_live_writes_lose_nothing(mirror, db):
    chance = random.Random(8)
    writer = RandomWriter([db.users, db.orders], seed=8)
    writer.populate(2000)
    mirror.set_up({"users": RULES, "orders": RULES | {"where": {"status": "paid"}}}, memory="1MiB")
    with writer:
        for life in range(12):
            # Every third is killed wherever its start has got to.
            worker = mirror.start() if life % 3 else mirror.spawn("run")
            let_write(writer, chance.randrange(1, 40))
            assert worker.running, worker.log
            worker.kill()
    mirror.run_once()
    mirror.assert_equal("users", "orders")
    assert mirror.leaks(SECRET) == []


def test_sigterm_under_live_writes_exits_with_0_and_loses_nothing(mirror, db):
    writer = RandomWriter([db.users], seed=9)
    writer.populate(20)
    with writer:
        for _ in range(2):
            worker = mirror.start()
            let_write(writer, 40)
            assert worker.terminate() == 0
    mirror.start()
    mirror.wait_until_equal("users")


def copy_progress(mirror):
    return saved_record(mirror, f"collection/{mirror.db.name}.users")


def hold_chunks_after(proxy, chunks):
    seen = count(1)
    proxy.hold_replies(lambda command: reads_chunk(command) and next(seen) > chunks)


def test_a_killed_copy_resumes_instead_of_starting_again(mirror, db, source_proxy):
    # Enough for several ranges, which are read in parallel.
    db.users.insert_many({"_id": n, "name": "x" * 50} for n in range(16_000))
    mirror.set_up(memory="1MiB")
    hold_chunks_after(source_proxy, 30)
    worker = mirror.start()
    wait_for(lambda: copy_progress(mirror)["copied"] > 3000, "a part of the copy")
    worker.kill()
    assert len(copy_progress(mirror)["copy"]) > 1
    db.users.delete_many({"_id": {"$mod": [1000, 1]}})
    db.users.update_many({"_id": {"$mod": [1000, 2]}}, {"$set": {"name": "changed"}})

    source_proxy.resume()
    commands = source_proxy.record()
    mirror.run_once()
    mirror.assert_equal("users")
    chunks = list(filter(reads_chunk, commands))
    assert chunks
    assert all("min" in chunk for chunk in chunks)


def test_ids_of_every_type_survive_a_kill_after_each_chunk(mirror, db, source_proxy):
    # So large that a chunk is one document, and each _id becomes a bound to resume from.
    db.users.insert_many({"_id": key, "pad": "x" * 40_000} for key in IDS_OF_EVERY_TYPE)
    mirror.set_up(memory="1MiB")
    copied = lives = 0
    while lives == 0 or copy_progress(mirror)["copy"]:
        hold_chunks_after(source_proxy, 1)
        worker = mirror.start()

        def has_moved(before=copied):
            progress = copy_progress(mirror)
            return progress["copied"] > before or not progress["copy"]

        wait_for(has_moved, "a chunk", interval=0.01)
        worker.kill()
        source_proxy.resume()
        copied, lives = copy_progress(mirror)["copied"], lives + 1
    assert lives > 4
    mirror.assert_equal("users")


def test_a_second_run_is_refused_but_a_restart_after_a_kill_is_not(mirror, db):
    first = mirror.start()
    assert "already running" in mirror.command("run").expect(1).stderr
    db.users.insert_one({"_id": 1})
    mirror.wait_until_equal("users")

    first.kill()
    second = mirror.start()
    db.users.insert_one({"_id": 2})
    mirror.wait_until_equal("users")
    assert "retrying" not in second.log


def test_a_frozen_process_changes_nothing_once_another_has_taken_over(
    mirror, db, sink, source, tmp_path
):
    db.users.insert_one({"_id": 0})
    # Idle and lingering, it freezes outside a transaction, but with a stale version in hand.
    mirror.set_up(sink={"batch": {"linger": "60m", "documents": 2}}, source={"start": "now"})
    old = mirror.start()
    db.users.insert_one({"_id": 1, "version": "stale"})
    old.send_signal(signal.SIGSTOP)
    db.users.insert_one({"_id": 2, "version": "stale"})
    db.users.update_many({}, {"$set": {"version": "new"}})
    db.users.delete_one({"_id": 2})

    with Mirror(tmp_path / "elsewhere", source.uri(), db, sink) as successor:
        successor.run_once()
    taken_over = sink.documents("users")
    db.users.insert_many([{"_id": 3}, {"_id": 4}])
    old.send_signal(signal.SIGCONT)

    assert old.wait() == 1
    assert "later" in old.log
    assert sink.documents("users") == taken_over
    assert taken_over == {key: {"_id": key, "version": "new"} for key in (0, 1)}
