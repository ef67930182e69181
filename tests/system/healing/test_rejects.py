"""Documents that a sink refuses are parked, listed, and sent again."""

import pytest

from harness import oracle
from harness.waiting import wait_for
from support.copying import fill

VALUE = "REFUSED-VALUE"


@pytest.fixture(autouse=True)
def choosy_target(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    sink.refuse_bad_documents("users")


def spoil(db, *keys):
    db.users.update_many({"_id": {"$in": keys}}, {"$set": {"bad": VALUE}})


def parked_keys(mirror):
    return {each["id"] for each in mirror.command("rejects", "list", "--json").expect(0).json()}


def test_refused_document_is_listed_by_key_and_reason_while_the_rest_flow(mirror, db, sink):
    assert not parked_keys(mirror)
    db.users.insert_many([{"_id": 10}, {"_id": 11, "bad": VALUE}, {"_id": 12}])

    mirror.command("run", "--once").expect(3)

    assert set(sink.documents("users")) == {*range(11), 12}
    (reject,) = mirror.command("rejects", "list", "--json").expect(0).json()
    assert (reject["sink"], reject["collection"], reject["id"]) == ("copy", db.users.full_name, 11)
    assert "refuse" in reject["reason"]
    assert reject["reason"] in mirror.command("rejects", "list").expect(0).stdout
    assert not mirror.leaks(VALUE)
    mirror.command("verify").expect(3)


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_retry_delivers_once_the_sink_accepts(mirror, db, sink, running):
    spoil(db, 1, 2)
    mirror.command("run", "--once").expect(3)
    if running:
        mirror.start()

    mirror.command("rejects", "retry").expect(3)
    assert parked_keys(mirror) == {1, 2}
    sink.accept_all_documents("users")
    mirror.command("rejects", "retry").expect(0)

    mirror.assert_equal("users")
    assert not parked_keys(mirror)


def test_later_good_version_or_delete_clears_a_reject(mirror, db):
    spoil(db, 1, 2, 3)
    mirror.command("run", "--once").expect(3)
    mirror.start()

    db.users.update_one({"_id": 1}, {"$unset": {"bad": ""}, "$inc": {"n": 1}})
    db.users.delete_one({"_id": 2})
    wait_for(lambda: parked_keys(mirror) == {3}, "two rejects to be cleared")
    db.users.replace_one({"_id": 3}, {"good": True})

    mirror.wait_until_equal("users")
    wait_for(lambda: not parked_keys(mirror), "the last reject to be cleared")


def test_drop_clears_the_rejects_of_its_collection(mirror, db):
    fill(db.users, [10], bad=VALUE)
    mirror.command("run", "--once").expect(3)

    db.users.drop()

    mirror.run_once()
    mirror.assert_equal("users")
    assert not parked_keys(mirror)


def test_on_reject_stop_halts_at_the_document_and_skips_nothing(mirror, db, sink):
    mirror.set_up(sink={"on_reject": "stop"})
    spoil(db, 1)
    fill(db.users, [10])

    for _ in range(2):
        assert "_id 1:" in mirror.command("run").expect(1).stderr
    assert not parked_keys(mirror)
    sink.accept_all_documents("users")
    mirror.run_once()

    mirror.assert_equal("users")


def test_on_reject_stop_goes_on_once_the_document_is_corrected(mirror, db):
    mirror.set_up(sink={"on_reject": "stop"})
    fill(db.users, [10], bad=VALUE)
    assert "correct it and start again" in mirror.command("run").expect(1).stderr

    # So that the correction comes in a later batch than the version that was refused.
    fill(db.users, range(11, 30))
    db.users.update_one({"_id": 10}, {"$unset": {"bad": ""}})
    mirror.set_up(sink={"on_reject": "stop", "batch": {"documents": 1}}, source={"batch": 1})
    mirror.run_once()

    mirror.assert_equal("users")


def test_halted_sink_stops_no_other_and_catches_up_later(mirror, db, sink, make_sink, sink_kind):
    second = make_sink(sink_kind)
    mirror.set_up(sink={"on_reject": "stop"}, more_sinks={"second": second.settings()})
    worker = mirror.start()

    spoil(db, 1)
    worker.wait_for_log("sink copy has stopped")
    fill(db.users, range(10, 20))
    db.users.delete_one({"_id": 2})
    oracle.wait_until_equal(db.users, second.copy("users"), worker=worker)

    worker.kill()
    sink.accept_all_documents("users")
    mirror.run_once()
    mirror.assert_equal("users")
    oracle.assert_equal(db.users, second.copy("users"))
