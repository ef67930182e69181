"""`deletes` and `operations`."""

import pytest

from harness.waiting import wait_for
from support.commands import looks_up


def wait_for_key(sink, key):
    """A later change that has arrived shows that the earlier ones were dealt with."""
    wait_for(lambda: key in sink.documents("users"), f"document {key}")


def test_a_hard_delete_removes_the_document(mirror, db, sink):
    db.users.insert_many({"_id": n} for n in range(5))
    mirror.start()
    mirror.wait_until_equal("users")
    db.users.delete_many({"_id": {"$gte": 2}})
    mirror.wait_until_equal("users")
    assert sorted(sink.documents("users")) == [0, 1]


def test_a_soft_delete_marks_the_last_version_until_the_key_returns(mirror, db, sink):
    db.users.insert_one({"_id": 0, "name": "copied"})
    mirror.set_up(sink={"deletes": "soft"})
    mirror.run_once()
    # While nothing runs, so that the insert and its delete fall into one batch.
    db.users.insert_one({"_id": 1, "name": "brief"})
    db.users.delete_many({})
    mirror.run_once()
    marked = sink.documents("users")
    assert {key: each["name"] for key, each in marked.items()} == {0: "copied", 1: "brief"}
    assert all("deleted_at" in each for each in marked.values())

    mirror.delete_state()
    assert "resync" in mirror.run_once().stderr
    assert sink.documents("users") == marked

    mirror.start()
    db.users.insert_one({"_id": 1, "name": "back"})
    mirror.wait_until_equal("users")
    assert sink.documents("users") == {0: marked[0], 1: {"_id": 1, "name": "back"}}


def test_a_field_named_deleted_at_is_not_taken_for_a_soft_delete(mirror, db, sink):
    db.users.insert_one({"_id": 1, "deleted_at": "the application's own"})
    mirror.set_up(sink={"deletes": "soft"})
    mirror.start()
    (stored,) = wait_for(sink.copy("users", soft_deletes=True).read, "a live document").values()
    assert "the application's own" in str(stored)
    mirror.command("verify").expect(0)


def test_an_ignored_delete_keeps_the_last_version(mirror, db, sink):
    db.users.insert_one({"_id": 0, "name": "copied"})
    mirror.set_up(sink={"deletes": "ignore"})
    mirror.run_once()
    db.users.insert_one({"_id": 1, "name": "brief"})
    db.users.delete_many({})
    mirror.run_once()
    assert sink.documents("users") == {
        0: {"_id": 0, "name": "copied"},
        1: {"_id": 1, "name": "brief"},
    }


@pytest.mark.parametrize(
    ("operations", "versions"),
    [
        (["insert"], {1: "inserted", 2: "inserted", 3: "inserted"}),
        (["insert", "update"], {1: "updated", 2: "inserted", 3: "inserted"}),
        (["insert", "replace", "delete"], {1: "inserted", 2: "replaced"}),
    ],
    ids=["insert", "update", "replace and delete"],
)
def test_only_the_chosen_operations_are_mirrored(mirror, db, sink, operations, versions):
    db.users.insert_many({"_id": n, "version": "inserted"} for n in (1, 2, 3))
    mirror.set_up(sink={"operations": operations})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    db.users.update_one({"_id": 1}, {"$set": {"version": "updated"}})
    db.users.replace_one({"_id": 2}, {"version": "replaced"})
    db.users.delete_one({"_id": 3})
    db.users.insert_one({"_id": 4, "version": "last"})
    wait_for_key(sink, 4)
    assert worker.terminate() == 0

    found = {key: each["version"] for key, each in sink.documents("users").items()}
    assert found == versions | {4: "last"}


def names_after_a_delete_before_the_lookup(mirror, source_proxy, deletes):
    users = mirror.db.users
    users.insert_one({"_id": 1, "name": "Ada"})
    mirror.set_up(sink={"deletes": deletes})
    worker = mirror.start()
    worker.wait_for_log("copied")
    lookup = source_proxy.capture(looks_up)
    users.update_one({"_id": 1}, {"$set": {"visits": 1}})
    lookup.wait()
    users.delete_one({"_id": 1})
    users.insert_one({"_id": 2, "name": "Bob"})
    source_proxy.cut()

    mirror.wait_until_equal("users")
    return {key: each["name"] for key, each in mirror.sink.documents("users").items()}


def test_a_delete_before_the_lookup_leaves_no_empty_row(mirror, source_proxy):
    assert names_after_a_delete_before_the_lookup(mirror, source_proxy, "hard") == {2: "Bob"}


def test_a_soft_delete_before_the_lookup_leaves_no_empty_row(mirror, source_proxy):
    names = names_after_a_delete_before_the_lookup(mirror, source_proxy, "soft")
    assert names == {1: "Ada", 2: "Bob"}
