"""`verify` finds every difference and nothing else, and `--repair` mends them."""

import pytest
from bson import Decimal128, Int64

from harness.traffic import RULES, SECRET, RandomWriter
from support.copying import fill

while_running_or_not = pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])


def copy_users(mirror, running=False):
    fill(mirror.db.users, address={"city": "SOURCE-VALUE", "zip": 1})
    if running:
        mirror.start().wait_for_log("copied")
    else:
        mirror.run_once()


def tamper(sink):
    sink.remove("users", 1)
    sink.put("users", {"_id": 2, "n": 2, "address": {"city": "TARGET-VALUE", "zip": 1}})
    sink.put("users", {"_id": 99, "note": "TARGET-VALUE"})


def differences_in(outcome):
    return {each["id"]: (each["kind"], each["paths"]) for each in outcome.json()["differences"]}


def test_faithful_copy_is_called_equal_after_the_rules(mirror, db):
    RandomWriter([db.users], seed=1).populate(100)
    rules = {"where": {"status": {"$ne": "draft"}}, "rename": {"note": "remark"}}
    mirror.set_up({"users": RULES | rules | {"pipeline": [{"$set": {"city": "$address.city"}}]}})
    mirror.run_once()

    assert mirror.command("verify").expect(0).stdout.split()[-1] == "equal"
    assert mirror.command("verify", "--json").expect(0).json() == {
        "differences": [],
        "collections": [
            {
                "sink": "copy",
                "collection": db.users.full_name,
                "documents": db.users.count_documents(rules["where"]),
                "missing": 0,
                "extra": 0,
                "different": 0,
                "skipped": None,
            }
        ],
    }


def test_differences_are_reported_by_key_and_path_and_never_by_value(mirror, db, sink):
    copy_users(mirror)
    tamper(sink)
    tampered = sink.documents("users")

    table = mirror.command("verify").expect(3)
    as_json = mirror.command("verify", "--json").expect(3)

    assert {
        f"missing: {db.name}.users in copy, _id 1",
        f"different: {db.name}.users in copy, _id 2, at address.city",
        f"extra: {db.name}.users in copy, _id 99",
    } <= set(table.stdout.splitlines())
    assert differences_in(as_json) == {
        1: ("missing", []),
        2: ("different", ["address.city"]),
        99: ("extra", []),
    }
    (totals,) = as_json.json()["collections"]
    assert (totals["missing"], totals["extra"], totals["different"]) == (1, 1, 1)
    assert "-VALUE" not in table.stdout + as_json.stdout + mirror.logs
    assert sink.documents("users") == tampered


def test_equal_value_of_another_type_is_a_difference(mirror, db, sink):
    others = [1.0, True, "1", [1]]
    fill(db.users, range(len(others)), n=1)
    mirror.run_once()
    for key, value in enumerate(others):
        sink.put("users", {"_id": key, "n": value})

    found = differences_in(mirror.command("verify", "--json").expect(3))

    assert found == {key: ("different", ["n"]) for key in range(len(others))}


@pytest.mark.sinks("mongodb", "standalone")
def test_width_of_a_number_and_order_of_fields_are_differences_in_mongodb(mirror, db, sink):
    fill(db.users, range(4), n=1, m=2)
    mirror.run_once()
    sink.put("users", {"_id": 0, "n": Int64(1), "m": 2})
    sink.put("users", {"_id": 1, "n": Decimal128("1"), "m": 2})
    sink.put("users", {"_id": 2, "m": 2, "n": 1})
    sink.remove("users", 3)
    sink.put("users", {"_id": 3.0, "n": 1, "m": 2})

    assert set(differences_in(mirror.command("verify", "--json").expect(3))) == {0, 1, 2, 3}
    mirror.command("verify", "--repair").expect(0)
    mirror.assert_equal("users")


def test_lag_under_live_writes_is_never_called_a_difference(mirror, db, sink):
    writer = RandomWriter([db.users], seed=1, pause_seconds=0)
    writer.populate(1000)
    mirror.set_up({"users": RULES}, sink={"batch": {"linger": "200ms"}})

    with writer:
        mirror.start()
        for _ in range(2):
            assert not differences_in(mirror.command("verify", "--json").expect(0))
        sink.remove("users", 1)
        assert differences_in(mirror.command("verify", "--json").expect(3)) == {1: ("missing", [])}
        mirror.command("verify", "--repair").expect(0)

    mirror.wait_until_equal("users")
    assert not mirror.leaks(SECRET)


def test_changes_that_no_process_is_carrying_are_differences(mirror, db):
    copy_users(mirror)
    db.users.delete_one({"_id": 1})

    outcome = mirror.command("verify", "--json").expect(3)

    assert differences_in(outcome) == {1: ("extra", [])}
    assert "no process is running" in outcome.stderr


@pytest.mark.parametrize("deletes", ["soft", "ignore"])
def test_documents_kept_on_purpose_are_not_extra(mirror, db, sink, deletes):
    mirror.set_up(sink={"deletes": deletes})
    copy_users(mirror)
    db.users.delete_one({"_id": 1})
    mirror.run_once()

    mirror.command("verify").expect(0)
    mirror.command("verify", "--repair").expect(0)
    assert 1 in sink.documents("users")


def test_sink_that_takes_only_some_operations_is_skipped(mirror, sink):
    mirror.set_up(sink={"operations": ["insert"]})
    copy_users(mirror)
    tamper(sink)
    assert "skipped" in mirror.command("verify").expect(0).stdout


@while_running_or_not
def test_repair_mends_the_keys_that_differ_without_a_resync(mirror, sink, running):
    copy_users(mirror, running)
    tamper(sink)

    outcome = mirror.command("verify", "--repair", "--json").expect(0)

    assert set(differences_in(outcome)) == {1, 2, 99}
    mirror.assert_equal("users")
    assert "resync" not in mirror.logs


@while_running_or_not
def test_repair_brings_back_a_dropped_target(mirror, sink, running):
    copy_users(mirror, running)
    sink.drop("users")

    mirror.command("verify", "--repair").expect(0)

    mirror.assert_equal("users")


def test_dropped_target_is_reported_as_missing_and_left_so(mirror, sink):
    copy_users(mirror)
    sink.drop("users")

    found = differences_in(mirror.command("verify", "--json").expect(3))

    assert found == dict.fromkeys(range(10), ("missing", []))
    assert not sink.documents("users")


@while_running_or_not
def test_repair_needs_no_state(mirror, db, sink, running):
    copy_users(mirror, running)
    mirror.delete_state()
    tamper(sink)
    db.users.delete_one({"_id": 5})
    mirror.command("verify").expect(3)

    mirror.command("verify", "--repair").expect(0)

    mirror.assert_equal("users")


def test_repair_that_the_sink_refuses_is_not_called_a_success(mirror, db, sink):
    fill(db.users, bad=True)
    mirror.run_once()
    sink.refuse_bad_documents("users")
    sink.remove("users", 1)

    assert "parked" in mirror.command("verify", "--repair").expect(3).stderr
