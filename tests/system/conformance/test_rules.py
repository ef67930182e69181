"""The rules, in the first copy and in the stream."""

import pytest

from harness import oracle
from harness.naive_rules import Rules
from harness.traffic import HASH_KEY, RULES, SECRET, RandomWriter
from harness.waiting import wait_for

EACH_RULE = {
    "where": {"where": {"status": {"$ne": "draft"}}},
    "pipeline": {"pipeline": [{"$set": {"total": {"$sum": "$cards.last4"}}}, {"$unset": "note"}]},
    "include": {"include": ["status", "address.city", "cards.last4"]},
    "exclude": {"exclude": ["password", "cards.pin", "address.street"]},
    "hash": {"hash": ["email", "visits", "cards.pin", "address"]},
    "rename": {"rename": {"seen": "time", "address.city": "address.town"}},
    "together": {
        "where": {"status": {"$in": ["open", "paid"]}},
        "pipeline": [{"$set": {"total": {"$sum": "$cards.last4"}}}],
        "include": ["total", "email", "cards", "seen"],
        "exclude": ["cards.pin"],
        "hash": ["email"],
        "rename": {"email": "contact"},
    },
}


def test_each_rule_holds_in_the_copy_and_in_the_stream(mirror, db):
    writer = RandomWriter([db[name] for name in EACH_RULE], seed=4)
    writer.populate(40)
    mirror.set_up(EACH_RULE)
    mirror.start()
    mirror.wait_until_equal(*EACH_RULE)
    writer.write(400)
    mirror.wait_until_equal(*EACH_RULE)


@pytest.mark.parametrize("file_rules", [{}, RULES], ids=["alone", "with the file's"])
def test_rules_of_a_sink_apply_to_that_sink_alone(mirror, db, make_sink, sink_kind, file_rules):
    own = {"where": {"status": "paid"}, "exclude": ["note"], "rename": {"score": "rating"}}
    picky = make_sink(sink_kind)
    writer = RandomWriter([db.users, db.orders], seed=5)
    writer.populate(40)
    settings = picky.settings() | {"collections": mirror.qualified({"users": own})}
    mirror.set_up({"users": file_rules, "orders": {}}, more_sinks={"picky": settings})
    worker = mirror.start()
    writer.write(150)

    mirror.wait_until_equal("users", "orders")
    both = Rules(**file_rules, hash_key=HASH_KEY), Rules(**own)
    oracle.wait_until_equal(db.users, picky.copy("users"), *both, worker=worker)
    assert picky.documents("orders") == {}


def test_overlapping_patterns_all_restrict(mirror, db):
    writer = RandomWriter([db.users], seed=6)
    writer.populate(20)
    wide = {"exclude": ["password", "cards.pin"]}
    mirror.set_up({"*": wide, "users": {"exclude": ["address.street"], "hash": ["email"]}})
    mirror.start()
    writer.write(50)
    mirror.wait_until_equal("users")
    assert mirror.leaks(SECRET) == []


def test_a_document_leaves_the_filter_and_comes_back(mirror, db, sink):
    db.orders.insert_one({"_id": 1, "status": "paid"})
    mirror.set_up({"orders": {"where": {"status": "paid"}}})
    mirror.start()
    wait_for(lambda: sink.documents("orders"), "the order")
    for status, keys in (("draft", []), ("paid", [1])):
        db.orders.update_one({"_id": 1}, {"$set": {"status": status}})
        mirror.wait_until_equal("orders")
        assert list(sink.documents("orders")) == keys


def test_include_keeps_out_a_field_that_appears_later(mirror, db, sink):
    db.items.insert_one({"_id": 1, "sku": "A", "cost": 3})
    mirror.set_up({"items": {"include": ["sku"]}})
    mirror.start()
    mirror.wait_until_equal("items")
    db.items.update_one({"_id": 1}, {"$set": {"sku": "B", "supplier": SECRET}})
    mirror.wait_until_equal("items")
    assert sink.documents("items") == {1: {"_id": 1, "sku": "B"}}
    assert mirror.leaks(SECRET) == []


@pytest.mark.parametrize("slip", ["pasword", "Password"])
def test_a_misspelt_exclusion_is_refused_before_anything_leaves(mirror, db, sink, slip):
    db.users.insert_one({"_id": 1, "password": SECRET})
    mirror.set_up({"users": {"exclude": [slip]}})
    assert f'"{slip}", but some have "password"' in mirror.command("run").expect(2).stderr
    assert sink.documents("users") == {}


def test_rules_for_a_missing_collection_are_refused_unless_optional(mirror, db):
    mirror.set_up({"users": {"exclude": ["password"]}})
    assert "optional: true" in mirror.command("run").expect(2).stderr

    mirror.set_up({"users": {"exclude": ["password"], "optional": True}})
    mirror.start()
    db.users.insert_one({"_id": 1, "password": SECRET})
    mirror.wait_until_equal("users")
