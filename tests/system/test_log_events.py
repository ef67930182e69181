"""A log carries every change, in the format that it asks for."""

import json
import re

import bson
import pytest
from bson import json_util
from bson.codec_options import CodecOptions, DatetimeConversion

from harness.plain_json import plain_document
from harness.raw_bson import Field, Kind, string_field
from harness.waiting import wait_for
from support.copying import fill
from support.log_file import LogFile, assert_ids_differ_and_stamps_rise, outline, record_images
from support.odd_values import EVERY_TYPE, EXTREMES, fields, raw


@pytest.fixture
def log(tmp_path, source, db):
    with LogFile(tmp_path, source.uri(), db) as pipeline:
        yield pipeline


def change_in_every_way(users, key=1):
    users.insert_one({"_id": key, "n": 0})
    users.update_one({"_id": key}, {"$set": {"n": 1}})
    users.replace_one({"_id": key}, {"n": 2})
    users.delete_one({"_id": key})


def test_every_change_arrives_in_order_also_many_to_one_key(log, db):
    fill(db.users, [0])
    log.start()
    log_of_the_copy = [("insert", 0)]
    wait_for(log.lines, "the copy")

    for _ in range(300):
        db.users.update_one({"_id": 0}, {"$inc": {"n": 1}})
    with db.client.start_session() as session, session.start_transaction():
        for n in range(2):
            db.users.insert_one({"_id": 1, "n": n}, session=session)
            db.users.delete_one({"_id": 1}, session=session)
    wait_for(lambda: len(log.lines()) >= 305, "every change")

    events = log.messages()
    short_lived = [("insert", 1), ("delete", 1)] * 2
    assert outline(events) == log_of_the_copy + [("update", 0)] * 300 + short_lived
    assert events[0]["meta"]["document"] == "copy"
    for n, update in enumerate(events[1:301], start=1):
        assert update["updateDescription"]["updatedFields"] == {"n": n}
        assert update["fullDocument"]["n"] >= n
    assert [each["fullDocument"]["n"] for each in events[301::2]] == [0, 1]
    assert_ids_differ_and_stamps_rise(events)


def test_an_event_is_the_servers_own_field_for_field_and_in_its_order(log, db):
    record_images(db)
    log.set_up({"*": {}}, log={"images": True, "json": "canonical"})
    log.run_once()
    images = {"full_document": "whenAvailable", "full_document_before_change": "whenAvailable"}
    with db.watch(show_expanded_events=True, **images) as stream:
        change_in_every_way(db.users)
        with db.client.start_session() as session, session.start_transaction():
            db.users.insert_one({"_id": 2, "list": list(range(50))}, session=session)
            db.users.update_one({"_id": 2}, {"$set": {"map.7": 1}}, session=session)
        db.users.update_one({"_id": 2}, [{"$set": {"list": {"$slice": ["$list", 49]}}}])
        db.users.drop()
        expected = [stream.next() for _ in range(8)]

    log.run_once()

    for line, event in zip(log.lines(), expected, strict=True):
        ours = json_util.loads(line)
        assert ours.pop("meta")["document"] == "exact"
        event.pop("commitTimestamp", None)
        assert bson.decode(bson.encode(ours)) == event
        # Versions differ in where they put this one.
        ours.pop("fullDocument", None)
        assert list(ours) == [name for name in event if name != "fullDocument"]


def test_an_update_whose_document_is_gone_before_the_lookup_has_none(log, db):
    fill(db.users, [1])
    log.set_up(log={}, documents={"format": "document"})
    log.catch_up()
    log.news("documents")
    db.users.update_one({"_id": 1}, {"$set": {"n": 5}})
    db.users.delete_one({"_id": 1})

    update, delete = log.catch_up()

    assert update["fullDocument"] is None
    assert update["meta"]["document"] == "lookup"
    assert update["updateDescription"]["updatedFields"] == {"n": 5}
    assert outline([delete]) == [("delete", 1)]
    assert [each["meta"]["operationType"] for each in log.news("documents")] == ["delete"]


def test_the_document_format_tells_collections_and_deletes_and_keeps_a_field_named_meta(log, db):
    db.users.insert_one({"_id": 1, "meta": {"stamp": "mine"}})
    log.set_up({"*": {}}, log={"format": "document"})
    log.run_once()
    db.orders.insert_one({"_id": 1, "n": 0})
    db.orders.update_one({"_id": 1}, {"$set": {"n": 1}})
    db.users.delete_one({"_id": 1})
    db.users.drop()

    documents = log.catch_up()

    metas = [each.pop("meta") for each in documents]
    assert documents == [{"_id": 1}, {"_id": 1, "n": 0}, {"_id": 1, "n": 1}, {"_id": 1}, {}]
    assert [(each["ns"]["coll"], each["operationType"], each["document"]) for each in metas] == [
        ("users", "insert", "copy"),
        ("orders", "insert", "exact"),
        ("orders", "update", "lookup"),
        ("users", "delete", "exact"),
        ("users", "drop", "exact"),
    ]
    assert metas[0]["shadowed"] == {"stamp": "mine"}


def test_the_debezium_format_has_envelopes_with_their_keys_and_a_drop_without_one(log, db):
    record_images(db)
    db.users.insert_one({"_id": 0, "n": bson.Int64(5)})
    log.set_up(log={"format": "debezium", "json": "legacy", "images": True})
    log.run_once()
    change_in_every_way(db.users)
    db.users.drop()

    *envelopes, drop = log.catch_up()

    versions = [f'{{"_id": 1,"n": {n}}}' for n in range(3)]
    assert [(each["op"], each["before"], each["after"]) for each in envelopes] == [
        ("r", None, '{"_id": 0,"n": {"$numberLong": "5"}}'),
        *zip("cuud", [None, *versions], [*versions, None], strict=True),
    ]
    assert [each["meta"]["key"]["id"] for each in envelopes] == list("01111")
    assert {(each["source"]["name"], each["source"]["db"]) for each in envelopes} == {
        ("log", db.name)
    }
    assert list(drop) == ["meta"]
    assert drop["meta"]["operationType"] == "drop"


def test_odd_documents_arrive_in_each_form_of_json(log, db):
    odd = [
        string_field(b"caf\xe9", b"\xff\0\n"),
        *fields(**{"": 1, "a.b": 2, "0": 3}),
        *[Field(Kind.NULL, b"twice", b"")] * 2,
    ]
    documents = [
        raw(*fields(_id=1, **EXTREMES)),
        raw(*fields(_id=2), *EVERY_TYPE),
        raw(*fields(_id=3), *odd),
    ]
    db.create_collection("users")
    forms = ("plain", "relaxed", "canonical", "legacy", "simplified")
    log.set_up(**{form: {"json": form} for form in forms})
    log.run_once()
    db.users.insert_many(documents)

    log.run_once()

    def arrived(form):
        return [each["fullDocument"] for each in log.messages(form)]

    assert arrived("plain") == [plain_document(each.raw) for each in documents]
    any_date = DatetimeConversion.DATETIME_MS
    extremes = bson.decode(documents[0].raw, CodecOptions(datetime_conversion=any_date))
    for form, options in [
        ("relaxed", json_util.RELAXED_JSON_OPTIONS),
        ("canonical", json_util.CANONICAL_JSON_OPTIONS),
    ]:
        assert arrived(form)[0] == json.loads(json_util.dumps(extremes, json_options=options))
        assert arrived(form)[1]["uuid"]["$binary"]["subType"] == "04"
    assert arrived("legacy")[1]["uuid"]["$type"] == "04"
    assert arrived("simplified")[1]["uuid"] == arrived("legacy")[1]["uuid"]["$binary"]
    for form in forms:
        assert arrived(form)[2]["caf\\xe9"] == "\\xff\0\n"


def test_each_log_takes_only_the_operations_that_it_names(log, db):
    db.create_collection("users")
    log.set_up(
        log={},
        inserts={"operations": ["insert"]},
        others={"operations": ["update", "replace", "delete"]},
        kept={"deletes": "ignore"},
    )
    log.run_once()
    change_in_every_way(db.users)
    db.users.drop()

    log.run_once()

    def types(sink):
        return [each["operationType"] for each in log.messages(sink)]

    assert types("log") == ["insert", "update", "replace", "delete", "drop"]
    assert types("inserts") == ["insert"]
    assert types("others") == ["update", "replace", "delete"]
    assert types("kept") == ["insert", "update", "replace"]


def test_a_rename_is_told_once_and_later_changes_bear_the_new_name(log, db):
    fill(db.users, [1])
    log.set_up({"*": {}})
    log.catch_up()
    db.users.rename("people")
    fill(db.people, [2])

    rename, *rest = log.catch_up()

    assert rename["operationType"] == "rename"
    assert (rename["ns"]["coll"], rename["to"]["coll"]) == ("users", "people")
    assert {each["ns"]["coll"] for each in rest} == {"people"}
    assert set(outline(rest)) == {("resync", None), ("insert", 1), ("insert", 2)}
    assert_ids_differ_and_stamps_rise(log.messages())


def test_match_filters_changes_but_not_the_first_copy(log, db):
    fill(db.users, [1, 2])
    log.set_up(source={"match": {"updateDescription.updatedFields.status": {"$exists": True}}})
    assert outline(log.catch_up()) == [("insert", 1), ("insert", 2)]

    db.users.update_one({"_id": 1}, {"$set": {"n": 5}})
    db.users.update_one({"_id": 2}, {"$set": {"status": "paid"}})
    change_in_every_way(db.users, 3)
    assert outline(log.catch_up()) == [("update", 2)]

    db.users.drop()
    assert log.catch_up() == []


@pytest.mark.parametrize(
    ("keys", "advice"),
    [
        ({"source": {"match": {"fullDocument.status": "paid"}}}, "where"),
        ({"source": {"match": {"$or": [{"$expr": {"$eq": ["$fullDocument.n", 1]}}]}}}, "where"),
        ({"source": {"match": {"operationType": "insert"}}, "copy": {"type": "sqlite"}}, "logs"),
        ({"collections": {"users": {"where": {"n": 1}}}, "log": {"images": True}}, "images"),
        (
            {
                "collections": {"users": {"pipeline": [{"$set": {"n": 1}}]}},
                "log": {"images": "required"},
            },
            "images",
        ),
    ],
)
def test_what_a_log_cannot_honour_is_refused_with_its_line(log, db, keys, advice):
    fill(db.users)
    log.set_up(**keys)

    refusal = log.command("run", "--once").expect(2).stderr

    assert re.search(rf"leafcutter\.yaml:\d+: .*{advice}", refusal)


def test_under_where_a_log_follows_documents_in_and_out(log, db):
    db.users.insert_many([{"_id": 1, "shown": True}, {"_id": 2, "shown": False}])
    log.set_up({"users": {"where": {"shown": True}, "pipeline": [{"$set": {"seen": 1}}]}})
    assert outline(log.catch_up()) == [("insert", 1)]

    db.users.update_one({"_id": 1}, {"$set": {"shown": False}})
    db.users.update_one({"_id": 2}, {"$set": {"shown": True}})
    db.users.insert_one({"_id": 3, "shown": False})
    db.users.insert_one({"_id": 4, "shown": True})
    db.users.replace_one({"_id": 4}, {"shown": True, "n": 1})
    db.users.replace_one({"_id": 4}, {"shown": False})
    events = log.catch_up()

    assert outline(events) == [
        ("delete", 1),
        ("update", 2),
        ("insert", 4),
        ("replace", 4),
        ("delete", 4),
    ]
    assert [each["fullDocument"] for each in events[1:4]] == [
        {"_id": 2, "shown": True, "seen": 1},
        {"_id": 4, "shown": True, "seen": 1},
        {"_id": 4, "shown": True, "n": 1, "seen": 1},
    ]
    assert not any("updateDescription" in each for each in events)
    assert_ids_differ_and_stamps_rise(log.messages())
