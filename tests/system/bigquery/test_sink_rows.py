"""What TARGET_changes holds."""

from datetime import UTC, datetime, timedelta

import pytest
from bson import ObjectId

from harness.traffic import SECRET
from harness.waiting import wait_for
from support.kinds.bigquery import CHANGE_COLUMNS
from support.sinks import SqliteSink

pytestmark = pytest.mark.sinks("bigquery")


def shown(rows, *columns):
    return [tuple(row[column] for column in columns) for row in rows]


def record_images(db, name):
    db.create_collection(name, changeStreamPreAndPostImages={"enabled": True})


def test_the_dataset_the_table_and_the_view_are_created(mirror, db, sink):
    key = ObjectId()
    db.users.insert_one({"_id": key})
    del sink.options["deletes"]
    mirror.set_up(sink={"location": "EU"})
    mirror.run_once()

    assert sink.emulator.call("GET", f"/datasets/{sink.dataset}")["location"] == "EU"
    assert sink.emulator.tables(sink.dataset) == ["users", "users_changes"]
    table = sink.emulator.table(sink.dataset, "users_changes")
    assert {each["name"]: each["type"] for each in table["schema"]["fields"]} == CHANGE_COLUMNS
    assert table["timePartitioning"] == {"type": "DAY", "field": "loaded_at"}
    assert table["clustering"] == {"fields": ["_id"]}
    assert sink.emulator.table(sink.dataset, "users")["type"] == "VIEW"
    (change,) = sink.changes("users")
    assert sink.copy("users").rows() == [
        {
            "_id": str(key),
            "deleted_at": None,
            "_changed_at": change["source_time"],
            "_document": {"_id": str(key)},
        }
    ]


def test_each_operation_has_its_row(mirror, db, sink):
    db.users.insert_one({"_id": 1, "name": "Ada", "age": 36})
    mirror.run_once()
    with db.users.watch() as stream:
        db.users.insert_one({"_id": 2, "name": "Bob"})
        db.users.update_one({"_id": 1}, {"$set": {"tier": "gold"}, "$unset": {"age": 1}})
        db.users.replace_one({"_id": 2}, {"name": "Rob"})
        db.users.delete_one({"_id": 2})
        times = [next(stream)["wallTime"].replace(tzinfo=UTC) for _ in range(4)]
    mirror.run_once()

    rows = sink.changes("users")
    assert shown(rows, "_id", "operation", "provenance", "document") == [
        ("1", "insert", "copy", {"_id": 1, "name": "Ada", "age": 36}),
        ("2", "insert", "exact", {"_id": 2, "name": "Bob"}),
        ("1", "update", "lookup", {"_id": 1, "name": "Ada", "tier": "gold"}),
        ("2", "replace", "exact", {"_id": 2, "name": "Rob"}),
        ("2", "delete", None, None),
    ]
    (description,) = filter(None, (row["update_description"] for row in rows))
    assert description["updatedFields"] == {"tier": "gold"}
    assert description["removedFields"] == ["age"]
    assert set(shown(rows, "document_before", "details")) == {(None, None)}
    assert [row["source_time"] for row in rows[1:]] == times
    assert all(timedelta() <= row["loaded_at"] - row["source_time"] < timedelta(1) for row in rows)
    assert len({len(row["stamp"]) for row in rows}) == 1
    assert len({row["stamp"] for row in rows}) == len({row["change_id"] for row in rows}) == 5


def test_images_and_descriptions_obey_the_rules(mirror, db, sink):
    record_images(db, "users")
    db.users.insert_one({"_id": 1, "name": "Ada", "pin": SECRET})
    rules = {"exclude": ["pin"], "rename": {"name": "title"}}
    mirror.set_up({"users": rules}, sink={"images": "required"})
    mirror.run_once()
    db.users.update_one({"_id": 1}, {"$set": {"name": "Eve", "pin": f"{SECRET}-2"}})
    db.users.delete_one({"_id": 1})
    mirror.run_once()

    _, update, delete = sink.changes("users")
    ada, eve = {"_id": 1, "title": "Ada"}, {"_id": 1, "title": "Eve"}
    assert shown([update, delete], "provenance", "document_before", "document") == [
        ("exact", ada, eve),
        (None, eve, None),
    ]
    assert update["update_description"]["updatedFields"] == {"title": "Eve"}
    assert mirror.leaks(SECRET) == []


def test_a_replay_and_a_late_copy_row_do_not_revive_a_deleted_document(mirror, db, sink):
    db.users.insert_many([{"_id": 1, "version": "copied"}, {"_id": 2, "version": "copied"}])
    mirror.set_up(sink={"deletes": "soft", "batch": {"documents": 6, "linger": "60m"}})
    mirror.run_once()
    copied = sink.changes("users")
    worker = mirror.start()
    # The state is locked, so the batch is written but its checkpoint is not.
    with SqliteSink(mirror.state_path).stalled():
        with db.client.start_session() as session, session.start_transaction():
            db.users.insert_one({"_id": 3, "version": "inserted"}, session=session)
            db.users.update_many({}, {"$set": {"version": "updated"}}, session=session)
            db.users.delete_many({"_id": {"$in": [1, 3]}}, session=session)
        wait_for(lambda: len(sink.changes("users")) == 8, "the batch")
        worker.kill()
    first, latest = sink.changes("users")[2:], sink.documents("users")
    assert {key: (each["version"], "deleted_at" in each) for key, each in latest.items()} == {
        1: ("copied", True),
        2: ("updated", False),
        3: ("inserted", True),
    }

    mirror.run_once()
    columns = "change_id", "_id", "operation", "source_time", "document"
    assert shown(sink.changes("users")[8:], *columns) == shown(first, *columns)
    assert sink.documents("users") == latest

    late = {"loaded_at": datetime.now(UTC)}
    sink.append("users", *(row | late for row in (*copied, first[0])))
    assert sink.documents("users") == latest
    mirror.command("verify").expect(0)


def test_a_change_too_large_for_a_row_is_spread_over_several(mirror, db, sink):
    old, new = ({"_id": 1, "text": letter * 9_000_000} for letter in "ab")
    record_images(db, "users")
    db.users.insert_one(old)
    mirror.set_up(sink={"images": "required"})
    mirror.run_once()
    db.users.update_one({"_id": 1}, {"$set": {"text": new["text"]}})
    mirror.run_once()

    _, *parts = sink.changes("users")
    assert len(parts) == 3
    assert len(set(shown(parts, "_id", "operation", "stamp", "change_id"))) == 1

    def only(column):
        (value,) = filter(None, (part[column] for part in parts))
        return value

    # Not compared by pytest, which would print megabytes.
    are_whole = (
        only("document") == new,
        only("document_before") == old,
        only("update_description")["updatedFields"] == {"text": new["text"]},
    )
    assert all(are_whole)
    assert all(bool(part["provenance"]) == bool(part["document"]) for part in parts)
    mirror.assert_equal("users")


def test_a_delete_that_is_large_by_its_key_alone_is_written(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    mirror.run_once()
    (row,) = sink.changes("users")
    sink.append("users", row | {"_id": "k" * 9_100_000})
    db.users.drop()

    mirror.run_once()

    assert [each["operation"] for each in sink.changes("users")].count("delete") == 2


def test_a_document_whose_json_exceeds_a_request_is_parked_alone(mirror, db, sink):
    # JSON spells each of these in six bytes.
    db.users.insert_many([{"_id": 1}, {"_id": 2, "text": "\1" * 4_000_000}, {"_id": 3}])
    mirror.command("run", "--once").expect(3)

    assert sorted(sink.documents("users")) == [1, 3]
    (parked,) = mirror.command("rejects", "list", "--json").expect(0).json()
    assert parked["id"] == 2
    assert "20 MB" in parked["reason"]

    db.users.update_one({"_id": 2}, {"$set": {"text": "short"}})
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users")
    assert mirror.command("rejects", "list", "--json").expect(0).json() == []
