"""Drops, renames, resyncs and `verify`, as the history and the view show them."""

import pytest

from support.copying import fill

pytestmark = pytest.mark.sinks("bigquery")


def notices(sink, target):
    rows = sink.changes(target)
    return [(row["operation"], row["details"]) for row in rows if row["_id"] is None]


def are_deleted(sink, target):
    return {key: "deleted_at" in each for key, each in sink.documents(target).items()}


@pytest.mark.parametrize("deletes", ["soft", "hard"])
def test_a_drop_and_a_rename_delete_every_key_and_keep_the_history(mirror, db, sink, deletes):
    fill(db.users, range(3))
    fill(db.orders, range(3))
    mirror.set_up(sink={"deletes": deletes})
    mirror.run_once()
    db.users.drop()
    fill(db.users, [2], is_new=True)
    db.orders.rename("sales")
    mirror.run_once()

    mirror.assert_equal("users", "orders", "sales")
    gone = dict.fromkeys(range(3), True) if deletes == "soft" else {}
    assert are_deleted(sink, "users") == gone | {2: False}
    assert are_deleted(sink, "orders") == gone
    assert notices(sink, "users")[0][0] == "drop"
    operation, details = notices(sink, "orders")[0]
    assert (operation, details["to"]["coll"]) == ("rename", "sales")
    history = [row["operation"] for row in sink.changes("orders") if row["_id"] == "0"]
    assert history == ["insert", "delete"]
    mirror.command("verify").expect(0)


def test_a_resync_marks_what_was_deleted_meanwhile_and_nothing_twice(mirror, db, sink):
    fill(db.users, range(3))
    mirror.set_up(sink={"deletes": "soft"})
    mirror.run_once()
    db.users.delete_one({"_id": 0})
    mirror.run_once()
    first_deleted = sink.documents("users")[0]
    db.users.delete_one({"_id": 1})
    db.users.update_one({"_id": 2}, {"$set": {"n": "changed"}})

    mirror.delete_state()
    mirror.run_once()

    mirror.assert_equal("users")
    assert are_deleted(sink, "users") == {0: True, 1: True, 2: False}
    assert sink.documents("users")[0] == first_deleted
    deleted = [row["_id"] for row in sink.changes("users") if row["operation"] == "delete"]
    assert deleted == ["0", "1"]
    ((operation, details),) = notices(sink, "users")
    assert operation == "resync"
    assert details["reason"]


def test_the_view_follows_a_change_of_deletes(mirror, db, sink):
    fill(db.users, range(2))
    mirror.run_once()
    db.users.delete_one({"_id": 0})
    mirror.run_once()
    assert are_deleted(sink, "users") == {1: False}

    mirror.set_up(sink={"deletes": "soft"})
    mirror.run_once()

    assert are_deleted(sink, "users") == {0: True, 1: False}


def test_a_newly_excluded_field_leaves_the_view_but_not_the_history(mirror, db, sink):
    fill(db.users, pin="PAST")
    mirror.run_once()
    mirror.set_up({"users": {"exclude": ["pin"]}})

    assert "past" in mirror.run_once().stderr

    mirror.assert_equal("users")
    assert sink.places_holding("PAST") == ["users_changes"]


def test_verify_overlooks_what_bigquery_does_to_json_but_not_another_value(mirror, db, sink):
    fill(db.users, range(2), price=5.0, big=1e20, inner={"z": 1, "a": 2})
    mirror.run_once()
    respelt = {"big": 10**20, "inner": {"a": 2, "z": 1}, "price": 5}
    sink.put("users", respelt | {"n": 0, "_id": 0})
    sink.put("users", respelt | {"n": 1, "_id": 1, "price": "5"})

    (difference,) = mirror.command("verify", "--json").expect(3).json()["differences"]

    assert (difference["id"], difference["paths"]) == (1, ["price"])
    mirror.command("verify", "--repair").expect(0)
    mirror.assert_equal("users")
