"""A JSON Lines file has each change once and in order, whatever happens to the process or to it."""

import json
import random
import shutil
import stat
import threading
import time
from contextlib import contextmanager
from itertools import count

import pytest

from harness.folded_log import whole_lines
from harness.waiting import wait_for
from support.checkpoints import saved_record
from support.mirror import Mirror

pytestmark = pytest.mark.sinks("jsonl")


def keys(*files):
    """Of files that end in a whole line."""
    assert all(file.read_bytes()[-1:] in (b"", b"\n") for file in files)
    return [event["documentKey"]["_id"] for file in files for event in whole_lines(file)]


def rename_and_create(path, old):
    path.rename(old)
    path.touch()


def copy_and_truncate(path, old):
    shutil.copy(path, old)
    time.sleep(0.05)  # In which logrotate syncs the copy.
    path.write_bytes(b"")


ROTATIONS = [rename_and_create, lambda path, old: path.rename(old), copy_and_truncate]


@contextmanager
def changing(collection, changes):
    """Inserts, replaces and deletes in the background, and notes each change in `changes`."""
    is_over = threading.Event()

    def change():
        for first in count(0, 50):
            new = range(first, first + 50)
            collection.insert_many({"_id": key, "pad": "x" * (key % 7 * 300)} for key in new)
            collection.replace_one({"_id": first}, {"again": True})
            collection.delete_one({"_id": first + 1})
            changes.extend(("insert", key) for key in new)
            changes.extend([("replace", first), ("delete", first + 1)])
            if is_over.wait(0.01):
                return

    thread = threading.Thread(target=change)
    thread.start()
    try:
        yield
    finally:
        is_over.set()
        thread.join()


def changes_in(content):
    assert content.endswith(b"\n")
    events = map(json.loads, content.splitlines())
    return [(event["operationType"], event["documentKey"]["_id"]) for event in events]


def kill_while_it_writes(worker, sink, chance):
    """Within a batch or two of a random moment at which the journal or the file changes."""
    file = chance.choice((sink.path, sink.journal))
    for _ in range(chance.randint(1, 4)):
        before = file.stat().st_mtime_ns
        wait_for(lambda t=before: file.stat().st_mtime_ns != t, "a write", interval=0.0002)
    assert worker.running, worker.log
    worker.kill()


def test_kills_under_load_leave_a_tailing_reader_every_change_once_and_in_order(mirror, db, sink):
    chance, changes, tailed = random.Random(1), [], b""
    db.create_collection("users")
    mirror.set_up(sink={"batch": {"documents": 37}}, source={"start": "now"})
    mirror.run_once()
    with sink.path.open("rb") as tail:
        with changing(db.users, changes):
            for _ in range(25):
                kill_while_it_writes(mirror.spawn("run"), sink, chance)
                tailed += tail.read()
        mirror.run_once()
        tailed += tail.read()
    assert tailed == sink.path.read_bytes()
    assert changes_in(tailed) == changes


def test_kills_and_rotations_under_load_leave_every_change_once_and_in_order(mirror, db, sink):
    chance, changes, files = random.Random(2), [], []

    def rotate():
        files.append(sink.path.with_name(f"{sink.path.name}.{len(files)}"))
        chance.choice(ROTATIONS)(sink.path, files[-1])

    db.create_collection("users")
    mirror.set_up(source={"start": "now"})
    mirror.run_once()
    with changing(db.users, changes):
        for _ in range(8):
            worker = mirror.start()
            rotate()
            wait_for(sink.path.exists, "a new file", interval=0.002)
            kill_while_it_writes(worker, sink, chance)
            rotate()
    mirror.run_once()
    contents = [file.read_bytes() for file in (*files, sink.path)]
    found = [change for content in contents if content for change in changes_in(content)]
    assert found == changes


def test_kills_during_the_first_copy_repeat_no_document(mirror, db, sink):
    chance = random.Random(3)
    db.users.insert_many({"_id": n, "pad": "x" * 100} for n in range(8000))
    mirror.set_up(sink={"batch": {"documents": 97}}, memory="1MiB")
    mirror.start().kill()
    for _ in range(8):
        if len(sink.events()) < 6000:
            kill_while_it_writes(mirror.spawn("run"), sink, chance)
    mirror.run_once()
    assert sorted(keys(sink.path)) == list(range(8000))


def test_each_rotation_is_followed_without_a_signal(mirror, db, sink):
    def deliver(key):
        db.users.insert_one({"_id": key})
        wait_for(sink.events, "the line")
        assert keys(sink.path) == [key]

    mirror.start()
    deliver(0)
    for key, rotate in enumerate([*ROTATIONS, lambda path, _: path.unlink()], start=1):
        rotate(sink.path, sink.path.with_suffix(f".{key}"))
        deliver(key)
    assert keys(*(sink.path.with_suffix(f".{n}") for n in (1, 2, 3))) == [0, 1, 2]


@pytest.mark.parametrize("killed", [False, True], ids=["running", "killed"])
@pytest.mark.parametrize("only_the_log", [False, True], ids=["journal", "log"])
def test_a_full_disk_is_waited_out_and_repeats_no_line(
    mirror, db, sink, source, only_the_log, killed
):
    sink.make_stallable(only_the_log)
    db.users.insert_one({"_id": 0})
    worker = mirror.start()
    worker.wait_for_log("copied")
    with sink.stalled():
        db.users.insert_many({"_id": n} for n in range(1, 10))
        written_at = source.now()
        worker.wait_for_log("No space left on device")
        assert saved_record(mirror, "head")["time"] < written_at
        if killed:
            worker.kill()
    if killed:
        mirror.start()
    db.users.insert_one({"_id": 10})
    mirror.wait_until_equal("users")
    assert keys(sink.path) == list(range(11))


@pytest.mark.parametrize("rules", [{}, {"where": {"_id": {"$gte": 0}}}], ids=["plain", "where"])
def test_a_file_whose_state_is_lost_goes_on_from_its_journal_or_resyncs_under_where(
    mirror, db, sink, rules
):
    db.users.insert_one({"_id": 0})
    mirror.set_up({"users": rules})
    mirror.run_once()
    mirror.delete_state()
    db.users.insert_one({"_id": 1})
    mirror.run_once()
    later = [each["operationType"] for each in sink.events()[1:]]
    assert later[0] == "resync" if rules else later == ["insert"]
    mirror.assert_equal("users")


def test_a_file_with_other_data_is_refused_unless_adopted_and_then_only_grows(mirror, db, sink):
    theirs = b'{"theirs": 1}\nno line break'
    sink.path.write_bytes(theirs)
    db.users.insert_one({"_id": 0})
    refusal = mirror.command("run").expect(1).stderr
    assert "other data" in refusal
    assert "adopt: true" in refusal
    assert sink.path.read_bytes() == theirs
    assert not sink.journal.exists()

    mirror.set_up(sink={"adopt": True})
    mirror.run_once()
    mirror.set_up()
    db.users.insert_one({"_id": 1})
    mirror.run_once()
    before, _, ours = sink.path.read_bytes().partition(theirs + b"\n")
    assert (before, changes_in(ours)) == (b"", [("insert", 0), ("insert", 1)])


def test_another_pipeline_is_kept_out_of_the_file(mirror, db, sink, source, tmp_path):
    db.users.insert_one({"_id": 0})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    with Mirror(tmp_path / "rival", source.uri(), db, sink) as rival:
        rival.set_up(name="rival", sink={"adopt": True})
        assert "another process or sink is writing" in rival.command("run").expect(1).stderr
        worker.kill()
        rival.set_up(name="rival")
        assert f'the log of pipeline "{db.name}"' in rival.command("run").expect(1).stderr
    assert keys(sink.path) == [0]


def test_only_the_owner_may_read_the_file_and_its_journal(mirror, sink):
    mirror.run_once()
    assert {stat.S_IMODE(file.stat().st_mode) for file in (sink.path, sink.journal)} == {0o600}


def test_a_document_on_which_the_pipeline_failed_stays_parked_until_a_retry(mirror, db):
    db.orders.insert_many([{"_id": 0, "price": "1"}, {"_id": 1, "price": "dear"}])
    mirror.set_up({"orders": {"pipeline": [{"$set": {"price": {"$toInt": "$price"}}}]}})
    mirror.command("run", "--once").expect(3)
    db.orders.update_one({"_id": 1}, {"$set": {"price": "2"}})
    mirror.command("run", "--once").expect(3)
    mirror.command("rejects", "retry").expect(0)
    mirror.run_once()
    mirror.assert_equal("orders")
