"""Documents that are legal but odd, by way of the copy, an insert and a lookup."""

import bson
import pytest
from bson import Decimal128, Int64

from harness.raw_bson import string_field
from harness.waiting import wait_for
from support.odd_values import EVERY_TYPE, EXTREMES, IDS_THAT_LOOK_ALIKE, fields, raw

LARGEST_DOCUMENT = 16 * 2**20


def nested(depth):
    return {"a": nested(depth - 1)} if depth else 1


ODD_FIELDS = {
    "every type": EVERY_TYPE,
    "extremes": fields(**EXTREMES),
    "odd names": fields(**dict.fromkeys(["", "a.b", "$x", "0", "_index", "deleted_at"], 1)),
    "odd nested names": fields(inside={"": 1, "a.b": 2, "$x": 3, "$set": {"$oid": 4}}),
    "repeated names": [*fields(a=1), *fields(a="again"), *fields(**{"a#2": 3})],
    "invalid UTF-8": [string_field(b"text", b"caf\xe9 \xff"), string_field(b"caf\xe9", b"name")],
    "NUL": fields(text="a\0b"),
    "depth 100": fields(deep=nested(99)),
}


@pytest.mark.parametrize("odd", ODD_FIELDS.values(), ids=ODD_FIELDS)
def test_odd_fields_arrive_exactly(mirror, db, odd):
    db.things.insert_one(raw(*fields(_id=1, n=0), *odd))
    mirror.start()
    mirror.wait_until_equal("things", timeout=30)
    db.things.insert_one(raw(*fields(_id=Int64(2**53 + 1), n=0), *odd))
    mirror.wait_until_equal("things", timeout=30)
    db.things.update_many({}, {"$inc": {"n": 1}})
    mirror.wait_until_equal("things", timeout=30)


def test_a_zero_timestamp_is_not_replaced_by_the_time(mirror, db):
    # An insert would replace it on the source too; $set does not.
    zero = {"$set": {"at": bson.Timestamp(0, 0)}}
    db.things.insert_many([{"_id": 1}, {"_id": 2}])
    db.things.update_one({"_id": 1}, zero)
    assert db.things.find_one({"_id": 1})["at"] == bson.Timestamp(0, 0)
    mirror.start()
    mirror.wait_until_equal("things", timeout=30)
    db.things.update_one({"_id": 2}, zero)
    mirror.wait_until_equal("things", timeout=30)


def test_ids_that_look_alike_keep_distinct_and_stable_keys(mirror, db, sink):
    documents = [{"_id": key, "n": n} for n, key in enumerate(IDS_THAT_LOOK_ALIKE)]
    db.things.insert_many(documents[::2])
    worker = mirror.start()
    mirror.wait_until_equal("things")
    db.things.insert_many(documents[1::2])
    mirror.wait_until_equal("things")
    assert len(sink.copy("things").read()) == len(documents)

    worker.kill()
    mirror.start()
    db.things.update_many({}, {"$set": {"updated": True}})
    mirror.wait_until_equal("things")
    for remainder in (0, 1):
        db.things.delete_many({"n": {"$mod": [2, remainder]}})
        mirror.wait_until_equal("things")


@pytest.mark.parametrize("in_one_batch", [False, True], ids=["live", "in one batch"])
def test_an_id_may_come_back_as_another_type_of_number(mirror, db, in_one_batch):
    db.things.insert_one({"_id": 5})
    worker = mirror.start()
    for key in (Int64(5), 5.0, Decimal128("5.00"), 5):
        mirror.wait_until_equal("things")
        if in_one_batch:
            worker.kill()
        db.things.delete_one({"_id": 5})
        db.things.insert_one({"_id": key})
        if in_one_batch:
            worker = mirror.start()
    mirror.wait_until_equal("things")


@pytest.mark.parametrize("images", [False, True], ids=["without images", "with images"])
def test_overwriting_a_string_of_9_mb_arrives(mirror, db, images):
    db.create_collection("things", changeStreamPreAndPostImages={"enabled": images})
    db.things.insert_one({"_id": 1, "text": "a" * 9_000_000})
    worker = mirror.start()
    worker.wait_for_log("copied")
    db.things.update_one({"_id": 1}, {"$set": {"text": "b" * 9_000_000}})
    mirror.wait_until_equal("things")


def test_a_document_of_16_mib_arrives(mirror, db, sink):
    def largest(key, letter):
        empty = {"_id": key, "text": ""}
        return empty | {"text": letter * (LARGEST_DOCUMENT - len(bson.encode(empty)))}

    db.things.insert_one(largest(1, "a"))
    worker = mirror.start()
    worker.wait_for_log("copied")
    db.things.insert_one(largest(2, "b"))
    db.things.replace_one({"_id": 1}, largest(1, "c"))
    db.after.insert_one({"_id": 1})
    wait_for(lambda: sink.documents("after"), "the change after them")
    mirror.wait_until_equal("things")
