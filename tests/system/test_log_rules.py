"""The rules reach every part of a message."""

from copy import deepcopy
from functools import reduce
from operator import getitem

import bson
import pytest

from harness.naive_rules import Rules
from harness.plain_json import plain_document
from harness.traffic import HASH_KEY, RULES, SECRET, RandomWriter
from support.copying import fill
from support.log_file import LogFile, assert_ids_differ_and_stamps_rise, outline, record_images


@pytest.fixture
def log(tmp_path, source, db):
    with LogFile(tmp_path, source.uri(), db) as pipeline:
        yield pipeline


def apply_description(event):
    """To the document before the change, as a reader would. Its names are no numbers."""
    description, document = event["updateDescription"], event["fullDocumentBeforeChange"]

    def locate(path):
        *way, last = (int(step) if step.isdigit() else step for step in path.split("."))
        return reduce(getitem, way, document), last

    for cut in description["truncatedArrays"]:
        parent, last = locate(cut["field"])
        del parent[last][cut["newSize"] :]
    for path in description["removedFields"]:
        parent, last = locate(path)
        parent.pop(last, None)
    for path, value in description["updatedFields"].items():
        parent, last = locate(path)
        if isinstance(last, int) and last == len(parent):
            parent.append(None)
        parent[last] = value
    return document


def test_descriptions_and_images_of_random_writes_agree_with_the_ruled_source(log, db):
    record_images(db)
    rules = RULES | {"rename": {"address.city": "address.town", "cards": "wallet"}}
    writer = RandomWriter([db.users], seed=4)
    writer.populate(50)
    log.set_up({"users": rules}, log={"images": "required"})
    log.run_once()
    writer.write(300)

    events = log.catch_up()

    replayed = {}
    for event in events:
        key = event["documentKey"]["_id"]
        assert event.get("fullDocumentBeforeChange") == replayed.pop(key, None)
        if event["operationType"] == "update":
            assert apply_description(event) == event["fullDocument"]
        if "fullDocument" in event:
            replayed[key] = deepcopy(event["fullDocument"])
    ruled = Rules(**rules, hash_key=HASH_KEY)
    assert replayed == {
        each["_id"]: plain_document(ruled.apply(bson.encode(each))) for each in db.users.find()
    }
    assert_ids_differ_and_stamps_rise(events)
    assert log.leaks(SECRET) == []


@pytest.mark.parametrize("rule", ["exclude", "hash", "include"])
def test_a_restricted_field_leaves_in_no_shape(log, db, rule):
    record_images(db)
    card = {"last4": 1234, "pin": SECRET}
    # Without it the server would describe a small change by the whole document.
    start = {"_id": 1, "cards": [card], "padding": "x" * 1000}
    db.users.insert_one(start)
    paths = ["cards.last4"] if rule == "include" else ["cards.pin"]
    log.set_up({"users": {rule: paths}}, log={"images": True}, documents={"format": "document"})
    log.catch_up()
    literal = {"$setField": {"field": "cards.pin", "input": "$$ROOT", "value": SECRET}}
    updates = [
        {"$push": {"cards": card}},
        {"$set": {"cards.0.pin": f"{SECRET}-2"}},
        {"$set": {"cards": [[card], [[card]]]}},
        {"$set": {"cards.1.0.0.pin": f"{SECRET}-3"}},
        {"$set": {"cards": card}},
        {"$set": {"cards.pin": {SECRET: [1]}}},
        {"$push": {f"cards.pin.{SECRET}": 2}},
        {"$unset": {f"cards.pin.{SECRET}": ""}},
        {"$set": {"cards.7.pin": SECRET}},
        {"$set": {"cards.7.pin": f"{SECRET}-4"}},
        [{"$replaceWith": literal}],
    ]
    for update in updates:
        db.users.update_one({"_id": 1}, update)
    db.users.replace_one({"_id": 1}, start)
    db.users.delete_one({"_id": 1})

    events = log.catch_up()

    assert outline(events) == [("update", 1)] * len(updates) + [("replace", 1), ("delete", 1)]
    assert log.leaks(SECRET) == []


def test_a_later_field_does_not_pass_include_under_any_spelling(log, db):
    db.users.insert_one({"_id": 1, "sku": {"code": 1}, "padding": "x" * 1000})
    log.set_up({"users": {"include": ["sku"]}})
    log.catch_up()
    literal = {"$setField": {"field": "sku.cost", "input": "$$ROOT", "value": SECRET}}
    db.users.update_one({"_id": 1}, {"$set": {SECRET: SECRET, "sku.code": 2}})
    db.users.update_one({"_id": 1}, [{"$replaceWith": literal}])
    db.users.update_one({"_id": 1}, {"$unset": {SECRET: ""}})

    events = log.catch_up()

    assert [each["fullDocument"] for each in events] == [{"_id": 1, "sku": {"code": 2}}] * 3
    told = events[0]["updateDescription"]
    if db.client.server_info()["versionArray"] < [6, 1]:
        assert told["withheldFields"] == ["sku"]
    else:
        assert told["updatedFields"] == {"sku.code": 2}
    assert log.leaks(SECRET) == []


def test_a_new_exclusion_brings_a_resync_and_the_notice_that_a_log_keeps_its_past(log, db):
    fill(db.users, [1, 2], phone="555")
    log.catch_up()
    past = log.lines()
    log.set_up({"users": {"exclude": ["phone"]}})

    notice = log.run_once().stderr

    resync, *copy = log.news()
    assert "a log keeps its past" in notice
    assert log.lines()[:2] == past
    assert (resync["operationType"], resync["ns"]["coll"]) == ("resync", "users")
    assert "rules" in resync["reason"]
    assert [each["fullDocument"] for each in copy] == [{"_id": 1, "n": 1}, {"_id": 2, "n": 2}]
    assert_ids_differ_and_stamps_rise(log.messages())


def test_a_resync_of_unchanged_documents_gives_them_new_ids(log, db):
    fill(db.users, [1])
    log.run_once()

    for _ in range(2):
        log.command("resync").expect(0)

    events = log.catch_up()
    assert outline(events) == [("insert", 1)] + [("resync", None), ("insert", 1)] * 2
    assert_ids_differ_and_stamps_rise(events)
