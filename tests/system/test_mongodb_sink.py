"""What the MongoDB sink adds to the conformance suite, and how it meets late or lost messages."""

import pytest

from harness.traffic import SECRET
from harness.waiting import wait_for
from support.commands import writes_to

pytestmark = pytest.mark.sinks("mongodb", "standalone")

CASELESS = {"locale": "en", "strength": 2}


def indexes(sink):
    return {each["name"]: each for each in sink.database.users.list_indexes()}


def test_indexes_are_built_less_those_on_removed_fields(mirror, db, sink):
    db.users.insert_one({"name": "Ada", "password": "x", "email": "a", "zip": 1, "age": 36})
    db.users.create_index([("name", 1), ("age", -1)], name="compound")
    db.users.create_index("age", name="partial", partialFilterExpression={"age": {"$gt": 17}})
    db.users.create_index("zip", name="renamed")
    db.users.create_index("email", name="unique", unique=True)
    db.users.create_index("seen", name="expiring", expireAfterSeconds=60)
    db.users.create_index([("name", 1), ("password", 1)], name="removed")
    db.users.create_index("name", name="telling", partialFilterExpression={"password": SECRET})
    mirror.set_up({"users": {"exclude": ["password"], "rename": {"zip": "postcode"}}})
    mirror.run_once()

    built = indexes(sink)
    assert {name: list(each["key"].items()) for name, each in built.items()} == {
        "_id_": [("_id", 1)],
        "compound": [("name", 1), ("age", -1)],
        "partial": [("age", 1)],
        "renamed": [("postcode", 1)],
        "unique": [("email", 1)],
        "expiring": [("seen", 1)],
    }
    assert built["partial"]["partialFilterExpression"] == {"age": {"$gt": 17}}
    assert "unique" not in built["unique"]
    assert "expireAfterSeconds" not in built["expiring"]
    mirror.assert_equal("users")


def test_indexes_are_built_after_the_copy(mirror, db, sink):
    db.users.insert_many({"_id": n, "age": n} for n in range(3000))
    db.users.create_index("age")
    commands = sink.proxy().record()
    mirror.set_up(memory="1MiB")
    mirror.run_once()
    building = next(n for n, command in enumerate(commands) if "createIndexes" in command)
    assert not any(writes_to(command, "users") for command in commands[building:])
    mirror.assert_equal("users")


@pytest.mark.parametrize("documents", [0, 1], ids=["empty", "with documents"])
def test_an_index_that_the_source_gains_is_built(mirror, db, sink, documents):
    db.create_collection("users")
    for n in range(documents):
        db.users.insert_one({"_id": n})
    mirror.start().wait_for_log("copied")
    db.users.create_index("age", name="later")
    wait_for(lambda: "later" in indexes(sink), "the index")


def test_indexes_false_builds_none(mirror, db, sink):
    db.users.insert_one({"_id": 1, "age": 36})
    db.users.create_index("age")
    mirror.set_up(sink={"indexes": False})
    mirror.run_once()
    db.users.create_index("name")
    mirror.run_once()
    assert list(indexes(sink)) == ["_id_"]


@pytest.mark.sinks("mongodb", "standalone", "sqlite")
@pytest.mark.parametrize("in_one_batch", [False, True], ids=["live", "in one batch"])
def test_under_a_collation_a_key_may_come_back_in_another_case(mirror, db, sink, in_one_batch):
    db.create_collection("users", collation=CASELESS)
    db.users.insert_many({"_id": key} for key in "abcdefgh")
    worker = mirror.start()
    worker.wait_for_log("copied")
    if in_one_batch:
        worker.kill()
    for key in "abcdefgh":
        db.users.update_one({"_id": key}, {"$set": {"old": True}})
        db.users.delete_one({"_id": key})
        db.users.insert_one({"_id": key.upper()})
    if in_one_batch:
        mirror.start()
    mirror.wait_until_equal("users")
    assert sorted(sink.documents("users")) == list("ABCDEFGH")


def test_the_target_has_the_collation_of_the_source(mirror, db, sink):
    db.create_collection("users", collation=CASELESS)
    db.users.insert_one({"_id": 1, "name": "Ada"})
    mirror.start()
    wait_for(lambda: sink.database.users.find_one({"name": "ADA"}), "a match without case")


def test_values_swapped_under_a_unique_index_converge(mirror, db, sink):
    db.users.insert_many({"_id": n, "seat": n} for n in range(6))
    worker = mirror.start()
    worker.wait_for_log("copied")
    worker.kill()
    sink.database.users.create_index("seat", unique=True)
    db.users.update_many({}, [{"$set": {"seat": {"$subtract": [5, "$seat"]}}}])
    mirror.run_once()
    mirror.assert_equal("users")


def test_a_duplicate_in_a_unique_index_is_not_taken_for_success(mirror, db, sink):
    db.users.insert_one({"_id": 1, "email": SECRET})
    mirror.start().wait_for_log("copied")
    mirror.worker.kill()
    sink.database.users.create_index("email", unique=True)
    db.users.insert_one({"_id": 2, "email": SECRET})
    mirror.command("run", "--once").expect(3)
    assert [each["id"] for each in mirror.command("rejects", "list", "--json").json()] == [2]
    # The server's message quotes the value, which belongs in the target alone.
    assert mirror.leaks(SECRET) == [f"{sink.database.name}.users"]

    db.users.delete_one({"_id": 1})
    mirror.run_once()
    mirror.assert_equal("users")


@pytest.mark.parametrize("later", ["update", "delete"])
def test_a_write_that_lands_late_does_not_undo_a_later_change(mirror, db, sink, later):
    proxy = sink.proxy(socketTimeoutMS=1500)
    db.users.insert_one({"_id": 0})
    mirror.set_up()
    mirror.start().wait_for_log("copied")
    if later == "update":
        db.users.insert_one({"_id": 1, "version": 0})
        mirror.wait_until_equal("users")

    late = proxy.capture(lambda command: writes_to(command, "users"))
    db.users.replace_one({"_id": 1}, {"version": 1}, upsert=True)
    late.wait()
    mirror.wait_until_equal("users")
    if later == "update":
        db.users.replace_one({"_id": 1}, {"version": 2})
    else:
        db.users.delete_one({"_id": 1})
    mirror.wait_until_equal("users")

    late.deliver()
    # Without transactions the write does land, and a later refresh undoes it.
    mirror.wait_until_equal("users", timeout=0 if sink.has_transactions else 90)


def test_a_stalled_writer_misses_nothing_while_the_others_go_on(mirror, db, sink, make_sink):
    proxy, witness = sink.proxy(), make_sink("sqlite")
    db.users.insert_one({"_id": "copied"})
    mirror.set_up(sink={"batch": {"documents": 50}}, more_sinks={"witness": witness.settings()})
    worker = mirror.start()
    worker.wait_for_log("copied", count=2)

    # While one write is held, enough queues up behind it for every writer to get a batch.
    commands = proxy.record()
    proxy.hold_replies(lambda command: writes_to(command, "users"))
    db.users.insert_one({"_id": "held"})
    wait_for(lambda: any(writes_to(command, "users") for command in commands), "the write")
    db.users.insert_many({"_id": n} for n in range(400))
    wait_for(lambda: len(witness.documents("users")) == 402, "the stream to be read")
    stalled = proxy.capture(lambda command: writes_to(command, "users"))
    proxy.resume()

    stalled.wait()
    wait_for(lambda: len(sink.documents("users")) > 100, "the other writers")
    worker.kill()
    assert len(sink.documents("users")) < 402
    mirror.start()
    mirror.wait_until_equal("users")


def test_a_write_whose_reply_is_lost_is_repeated_without_harm(mirror, db, sink):
    proxy = sink.proxy()
    db.users.insert_one({"_id": 0})
    mirror.set_up()
    mirror.start().wait_for_log("copied")
    last = "commitTransaction" if sink.has_transactions else "insert"
    proxy.hold_replies(lambda command: last in command)
    db.users.insert_one({"_id": 1})
    mirror.wait_until_equal("users")
    db.users.delete_one({"_id": 1})
    db.users.insert_one({"_id": 2})
    proxy.cut()
    proxy.resume()
    mirror.wait_until_equal("users")


@pytest.mark.parametrize(
    ("limit", "most"), [({"documents": 7}, 7), ({"bytes": "10kB"}, 10)], ids=["documents", "bytes"]
)
def test_no_write_exceeds_the_batch_limits(mirror, db, sink, limit, most):
    db.users.insert_many({"_id": n, "pad": "x" * 1000} for n in range(100))
    commands = sink.proxy().record()
    mirror.set_up(sink={"batch": limit})
    mirror.start()
    mirror.wait_until_equal("users")
    sizes = [len(each["documents"]) for each in commands if each.get("insert") == "users"]
    assert 1 < max(sizes) <= most


@pytest.mark.sinks("mongodb")
@pytest.mark.parametrize("adopt", [False, True])
def test_the_source_itself_is_refused_as_a_target(mirror, db, source, adopt):
    db.users.insert_one({"_id": 1, "password": "x"})
    # Under another spelling of its address.
    itself = {"uri": source.direct_uri(f"localhost:{source.primary().port}"), "adopt": adopt}
    mirror.set_up(
        {"users": {"exclude": ["password"]}}, sink=itself | {"target": "{db}.{collection}"}
    )
    assert "is the source itself" in mirror.command("run").expect(1).stderr
    assert db.list_collection_names() == ["users"]
    assert list(db.users.find()) == [{"_id": 1, "password": "x"}]


@pytest.mark.sinks("mongodb")
def test_a_target_that_the_patterns_would_watch_is_refused(mirror, db, source):
    db.users.insert_one({"_id": 1})
    mirror.set_up(sink={"uri": source.uri(), "target": "{db}.{collection}_copy"})
    assert "is the source itself" in mirror.command("run").expect(1).stderr
    assert db.list_collection_names() == ["users"]
