"""Documents before and after a change, and events too large for one reply."""

import json
from pathlib import Path

import bson
import pytest

from harness.traffic import SECRET
from harness.waiting import wait_for
from support.copying import fill
from support.log_file import LogFile, assert_ids_differ_and_stamps_rise, outline, record_images


@pytest.fixture
def log(tmp_path, source, db):
    with LogFile(tmp_path, source.uri(), db) as pipeline:
        yield pipeline


def images_of(events):
    return [(each.get("fullDocumentBeforeChange"), each.get("fullDocument")) for each in events]


def test_the_audit_example_keeps_each_version_before_and_after(leafcutter, source):
    db = source.client.shop
    try:
        record_images(db, "customers")
        record_images(db, "orders")
        db.customers.insert_one({"_id": 1, "tier": "new", "passwordHash": SECRET})
        leafcutter.configure((Path(__file__).parents[2] / "examples" / "audit.yaml").read_text())
        leafcutter.environment["MONGODB_URI"] = source.uri()
        leafcutter.run_once()
        db.customers.update_one({"_id": 1}, {"$set": {"tier": "gold", "passwordHash": SECRET * 2}})
        db.customers.replace_one({"_id": 1}, {"tier": "lapsed"})
        db.customers.delete_one({"_id": 1})
        leafcutter.run_once()
    finally:
        source.client.drop_database("shop")

    trail = (leafcutter.folder / "audit.jsonl").read_text()
    new, gold, lapsed = ({"_id": 1, "tier": tier} for tier in ("new", "gold", "lapsed"))
    assert images_of(map(json.loads, trail.splitlines())) == [
        (None, new),
        (new, gold),
        (gold, lapsed),
        (lapsed, None),
    ]
    assert SECRET not in trail


def test_images_come_where_they_are_recorded_and_only_to_a_log_that_asks(log, db):
    record_images(db)
    fill(db.users, [1])
    fill(db.orders, [1])
    log.set_up({"*": {}}, log={"images": True}, plain={})
    log.catch_up()
    for collection in (db.users, db.orders):
        for _ in range(2):
            collection.update_one({"_id": 1}, {"$inc": {"n": 1}})

    events = log.catch_up()

    first, second, third = ({"_id": 1, "n": n} for n in (1, 2, 3))
    assert images_of(events) == [(first, second), (second, third), (None, third), (None, third)]
    assert [each["meta"]["document"] for each in events] == ["exact"] * 2 + ["lookup"] * 2
    assert not any("fullDocumentBeforeChange" in each for each in log.messages("plain"))


def test_a_missing_required_image_halts_that_log_alone_until_the_gap_is_accepted(log, db):
    record_images(db)
    fill(db.users, [1])
    log.set_up(log={"images": "required"}, other={})
    log.catch_up()
    db.command("collMod", "users", changeStreamPreAndPostImages={"enabled": False})
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
    fill(db.users, [2])

    assert 'collMod: "users"' in log.command("run", "--once").expect(1).stderr
    assert log.news() == []
    assert outline(log.messages("other")) == [("insert", 1), ("update", 1), ("insert", 2)]

    record_images(db)
    log.set_up(log={"images": True}, other={})
    assert outline(log.catch_up()) == [("update", 1), ("insert", 2)]
    log.set_up(log={"images": "required"}, other={})
    db.users.delete_one({"_id": 2})
    assert images_of(log.catch_up()) == [({"_id": 2, "n": 2}, None)]


def letter_of(document):
    text = document["text"]
    assert text == text[0] * 9_000_000
    return text[0]


@pytest.mark.parametrize("images", [False, "required"])
def test_events_over_16_mib_arrive_whole_and_once_across_a_crash(log, db, images):
    record_images(db)
    db.users.insert_one({"_id": 1, "text": "a" * 9_000_000})
    log.set_up(log={"images": images})
    log.catch_up()
    path = log.folder / "log.jsonl"
    size = path.stat().st_size
    for letter in "bcd":
        db.users.update_one({"_id": 1}, {"$set": {"text": letter * 9_000_000}})
    largest = {"_id": 2, "text": ""}
    largest["text"] = "x" * (16 * 2**20 - len(bson.encode(largest)))
    db.users.insert_one(largest)

    worker = log.spawn("run")
    wait_for(lambda: path.stat().st_size > size, "the first event", interval=0.005)
    worker.kill()
    *updates, insert = events = log.catch_up()

    assert outline(events) == [("update", 1)] * 3 + [("insert", 2)]
    assert [letter_of(u["updateDescription"]["updatedFields"]) for u in updates] == list("bcd")
    assert [letter_of(u["fullDocument"]) for u in updates] == list("bcd" if images else "ddd")
    if images:
        assert [letter_of(u["fullDocumentBeforeChange"]) for u in updates] == list("abc")
    assert len(insert["fullDocument"]["text"]) == len(largest["text"])
    assert not any("splitEvent" in each for each in events)
    assert_ids_differ_and_stamps_rise(events)
