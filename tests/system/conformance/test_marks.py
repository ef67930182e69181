"""Leafcutter destroys only what it wrote."""

from support.mirror import Mirror

THEIRS = {"_id": 7, "owner": "someone else"}


def test_a_target_with_other_data_is_refused_and_left_as_it_is(mirror, db, sink):
    db.users.insert_one({"_id": 7, "name": "Ada"})
    sink.put("users", THEIRS)
    refusal = mirror.command("run").expect(1).stderr
    assert "other data" in refusal
    assert "adopt: true" in refusal
    assert sink.documents("users") == {7: THEIRS}


def test_a_collection_that_appears_later_does_not_overwrite_other_data(mirror, db, sink):
    sink.put("users", THEIRS)
    worker = mirror.start()
    db.users.insert_one({"_id": 7, "name": "Ada"})
    worker.wait_for_log("adopt: true")
    assert sink.documents("users") == {7: THEIRS}


def test_adopt_resyncs_other_data_in_place(mirror, db, sink):
    db.users.insert_many([{"_id": 1}, {"_id": 7, "name": "Ada"}])
    sink.put("users", THEIRS)
    sink.put("users", {"_id": 8})
    mirror.set_up(sink={"adopt": True})
    mirror.run_once()
    mirror.assert_equal("users")

    mirror.set_up()
    mirror.start()
    db.users.delete_one({"_id": 7})
    mirror.wait_until_equal("users")


def test_the_target_of_another_pipeline_is_refused(mirror, db, sink, source, tmp_path):
    db.users.insert_one({"_id": 1, "name": "Ada"})
    mirror.start()
    mirror.wait_until_equal("users")
    with Mirror(tmp_path / "rival", source.uri(), db, sink) as rival:
        rival.set_up({"users": {"exclude": ["name"]}}, name="rival")
        refusal = rival.command("run").expect(1).stderr
    assert db.name in refusal
    assert "adopt: true" in refusal
    db.users.insert_one({"_id": 2, "name": "Bob"})
    mirror.wait_until_equal("users")


def test_the_target_of_another_collection_is_refused(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    db.orders.insert_one({"_id": 2})
    mirror.set_up({"users": {}}, sink=sink.settings("users"))
    worker = mirror.start()
    mirror.wait_until_equal("users")
    worker.kill()
    mirror.set_up({"orders": {}}, sink=sink.settings("users"))
    assert "other data" in mirror.command("run").expect(1).stderr
    assert list(sink.documents("users")) == [1]


def test_two_collections_on_one_target_are_refused(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    db.orders.insert_one({"_id": 2})
    for collections in ({"users": {}, "orders": {}}, {"*": {}}):
        mirror.set_up(collections, sink=sink.settings("everything"))
        refusal = mirror.command("run").expect(2).stderr
        assert "target" in refusal
        assert sink.documents("everything") == {}
