"""One bad document stops nothing else, and is always visible."""

import pytest

from harness import oracle
from harness.naive_rules import Rules
from harness.traffic import SECRET
from harness.waiting import wait_for

ONLY_GOOD = Rules(where={"bad": {"$exists": False}})


def parked(mirror):
    return [each["id"] for each in mirror.command("rejects", "list", "--json").expect(0).json()]


@pytest.fixture
def picky_sink(mirror, db, sink):
    db.users.insert_one({"_id": 0})
    worker = mirror.start()
    worker.wait_for_log("copied")
    worker.kill()
    sink.refuse_bad_documents("users")
    db.users.insert_many({"_id": n} | ({"bad": SECRET} if n == 17 else {}) for n in range(1, 40))
    return sink


def test_a_refused_document_is_parked_by_key_until_it_is_corrected(mirror, db, picky_sink):
    assert "rejects list" in mirror.command("run", "--once").expect(3).stderr
    oracle.assert_equal(db.users, picky_sink.copy("users"), ONLY_GOOD)
    assert parked(mirror) == [17]
    assert mirror.leaks(SECRET) == []

    db.users.update_one({"_id": 17}, {"$unset": {"bad": ""}})
    mirror.run_once()
    mirror.assert_equal("users")
    assert parked(mirror) == []


def test_on_reject_stop_halts_at_the_document_and_loses_nothing(mirror, picky_sink):
    mirror.set_up(sink={"on_reject": "stop"})
    mirror.command("run", "--once").expect(1)
    assert mirror.leaks(SECRET) == []

    picky_sink.accept_all_documents("users")
    mirror.start()
    mirror.wait_until_equal("users")


def test_a_document_on_which_the_pipeline_fails_is_parked(mirror, db, sink):
    def order(key):
        return {"_id": key, "price": SECRET if key % 20 == 7 else str(key)}

    db.orders.insert_many(map(order, range(20)))
    stages = [{"$set": {"price": {"$toInt": "$price"}}}]
    mirror.set_up({"orders": {"pipeline": stages}})
    mirror.command("run", "--once").expect(3)
    mirror.start()
    db.orders.insert_many(map(order, range(20, 40)))
    convertible = Rules(where={"price": {"$ne": SECRET}}, pipeline=stages)
    oracle.wait_until_equal(db.orders, sink.copy("orders"), convertible, worker=mirror.worker)
    wait_for(lambda: sorted(parked(mirror)) == [7, 27], "both to be parked")
    # The server's own message quotes the value.
    assert mirror.leaks(SECRET) == []

    db.orders.update_many({"price": SECRET}, {"$set": {"price": "1"}})
    mirror.wait_until_equal("orders")
    wait_for(lambda: parked(mirror) == [], "the rejects to clear")
