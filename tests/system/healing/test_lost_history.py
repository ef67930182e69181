"""The oplog rolls past the checkpoint."""

import signal
from contextlib import contextmanager

import pytest
import yaml

from harness.traffic import SECRET
from support.copying import LITTLE_MEMORY, HeldCopy, fill, fill_with_many_chunks, resyncs_in

pytestmark = pytest.mark.source("small_oplog_server")


@pytest.fixture
def mirror(wide_mirror):
    return wide_mirror


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    yield
    process.send_signal(signal.SIGCONT)


def change_and_forget(source, db):
    # A read that is under way would still carry the first changes, so let the oplog pass it first.
    source.roll_oplog()
    db.users.delete_one({"_id": 1})
    db.users.update_one({"_id": 2}, {"$inc": {"n": 1}})
    db.orders.drop()
    fill(db.items)
    source.roll_oplog()


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_lost_history_is_announced_and_healed(mirror, source, db, running):
    fill(db.users)
    fill(db.orders)
    mirror.run_once()

    if running:
        with frozen(mirror.start()):
            change_and_forget(source, db)
    else:
        change_and_forget(source, db)
        mirror.start()

    mirror.wait_until_equal("users", "orders", "items")
    assert "oplog" in resyncs_in(mirror.worker.log)["copy", "users"]


def test_repair_heals_a_process_that_was_stopped_for_too_long(mirror, source, db):
    fill(db.users)
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    source.roll_oplog()
    mirror.command("verify").expect(3)

    mirror.command("verify", "--repair").expect(0)

    mirror.assert_equal("users")


def test_history_lost_again_during_its_resync_halts_with_advice(mirror, source, db, source_proxy):
    fill_with_many_chunks(db.users)
    mirror.set_up(memory=LITTLE_MEMORY)
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    source.roll_oplog()
    # It exits only once the read that is held has timed out.
    mirror.environment["SOURCE_URI"] = source.direct_uri(source_proxy.address, socketTimeoutMS=2000)
    held = HeldCopy(source_proxy)
    worker = mirror.spawn("run")
    held.wait()

    with frozen(worker):
        source_proxy.cut()
        source.roll_oplog()

    assert worker.wait(120) == 1
    assert "enlarge the oplog" in worker.log
    source_proxy.resume()
    mirror.run_once()
    mirror.assert_equal("users")


def test_only_the_sink_that_the_oplog_has_left_behind_is_resynced(mirror, source, db):
    fill(db.users)
    mirror.run_once()
    config = yaml.safe_load(mirror.config_path.read_text())
    del config["sinks"]["copy"]
    mirror.configure(config)
    worker = mirror.start()
    db.users.delete_one({"_id": 1})
    source.roll_oplog()
    assert worker.terminate() == 0
    mirror.run_once()

    mirror.set_up()
    outcome = mirror.run_once()

    mirror.assert_equal("users")
    assert set(resyncs_in(outcome.stderr)) == {("copy", "users")}


def test_reject_whose_document_was_deleted_in_the_gap_is_cleared(mirror, source, db):
    fill(db.users)
    mirror.run_once()
    mirror.sink.refuse_bad_documents("users")
    fill(db.users, [10], bad=True)
    mirror.command("run", "--once").expect(3)
    db.users.delete_one({"_id": 10})
    source.roll_oplog()

    mirror.run_once()

    mirror.assert_equal("users")


def test_exclusions_follow_a_rename_that_happened_in_the_gap(mirror, source, db):
    fill(db.users, password=SECRET)
    mirror.set_up({"*": {}, "users": {"exclude": ["password"]}})
    mirror.run_once()
    db.users.rename("users_old")
    source.roll_oplog()

    mirror.run_once()

    assert set(mirror.sink.documents("users_old")) == set(range(10))
    assert not mirror.leaks(SECRET)
