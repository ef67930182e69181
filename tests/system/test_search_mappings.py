"""What can be indexed and found, by default and under the file's own mappings."""

import math
from datetime import datetime
from pathlib import Path

import pytest
from bson import Decimal128, Int64

from harness.traffic import SECRET
from support.odd_values import EXTREMES

pytestmark = pytest.mark.sinks("search")


def insert_in_turn(mirror, db, documents):
    """So that the first decides the mappings."""
    db.things.insert_one(documents[0] | {"_id": 0})
    mirror.run_once()
    db.things.insert_many(each | {"_id": n} for n, each in enumerate(documents) if n)


def parked(mirror):
    listed = mirror.command("rejects", "list", "--json").expect(0).json()
    return {each["id"]: each["reason"] for each in listed}


def test_the_first_value_of_a_field_breaks_no_later_one(mirror, db, sink):
    day = datetime(2026, 1, 31)
    first = {"price": 10, "note": "2020-01-01", "at": day, "flag": True, "big": Int64(2**53)}
    later = {"price": 10.75, "note": "hello World", "at": "soon", "flag": "maybe"}
    odd = [dict.fromkeys(first, value) for value in EXTREMES.values() if type(value) is not list]
    insert_in_turn(mirror, db, [first, later | {"big": Int64(2**53 + 1)}, *odd])
    mirror.run_once()
    mirror.assert_equal("things")

    def found(query):
        return {*sink.server.search(sink.name("things"), query)} & {"0", "1"}

    assert found({"range": {"price": {"gt": 10}}}) == {"1"}
    assert found({"match": {"note": "world"}}) == {"1"}
    assert found({"term": {"note.keyword": "hello World"}}) == {"1"}
    assert found({"range": {"at": {"gte": "2026-01-01||+1d"}}}) == {"0"}
    assert found({"term": {"at.keyword": "soon"}}) == {"1"}
    assert found({"term": {"flag": True}}) == {"0"}
    assert found({"term": {"big.keyword": 2**53 + 1}}) == {"1"}


def test_names_that_the_server_would_refuse_are_escaped_and_come_back(mirror, db, sink):
    names = ["", " ", "\u3000", ".", "a", "a.b", "a%2Eb", "50%", "_source", "__source", "_class"]
    stored = ["%00", "%20", "%E3%80%80", "%2E", "a", "a%2Eb", "a%252Eb", "50%"]
    stored += ["__source", "___source", "_class"]
    db.things.insert_one({"_id": "x" * 600, "pin": SECRET, "n": math.inf} | dict.fromkeys(names, 1))
    mirror.set_up(sink={"deletes": "soft"})
    mirror.run_once()
    mirror.assert_equal("things")
    mirror.command("verify").expect(0)

    db.things.delete_many({})
    mirror.run_once()
    mirror.set_up({"things": {"exclude": ["pin"], "optional": True}}, sink={"deletes": "soft"})
    mirror.run_once()
    (source,) = sink.copy("things").sources().values()
    assert list(source) == ["n", *stored, "deleted_at", "_leafcutter_key"]


def test_an_object_that_becomes_a_string_is_parked_until_it_is_corrected(mirror, db, sink):
    insert_in_turn(mirror, db, [{"address": {"city": "Oslo"}}, {"address": SECRET}, {"n": 1}])
    mirror.command("run", "--once").expect(3)
    assert set(sink.documents("things")) == {0, 2}
    assert 'field "address"' in parked(mirror)[1]
    assert mirror.leaks(SECRET) == []

    db.things.update_one({"_id": 1}, {"$set": {"address": {"city": "Bergen"}}})
    mirror.run_once()
    mirror.assert_equal("things")
    assert parked(mirror) == {}


def test_more_fields_fit_than_the_server_allows_by_default(mirror, db):
    db.things.insert_one({f"field{n}": "text" for n in range(600)})
    mirror.run_once()
    mirror.assert_equal("things")


def test_a_document_beyond_the_limit_of_fields_is_parked_with_the_remedy(mirror, db):
    db.things.insert_one({"_id": 1} | {f"field{n}": 0.5 for n in range(20)})
    mirror.set_up(sink={"settings": {"index": {"mapping.total_fields": {"limit": 10}}}})
    mirror.command("run", "--once").expect(3)
    assert "total_fields.limit" in parked(mirror)[1]


def test_the_files_mappings_outrank_the_defaults_and_leave_the_rest(mirror, db, sink):
    db.things.insert_one({"_id": 1, "sku_code": "A b", "title": "A b", "n": 1})
    mappings = {
        "_meta": {"team": "search"},
        "dynamic_templates": [{"codes": {"match": "*_code", "mapping": {"type": "keyword"}}}],
        "properties": {"n": {"type": "short"}},
    }
    mirror.set_up(sink={"mappings": mappings, "settings": {"number_of_shards": 2}})
    mirror.run_once()
    (index,) = sink.indexes().values()
    types = {name: each["type"] for name, each in index["mappings"]["properties"].items()}
    assert types.items() >= {"sku_code": "keyword", "title": "text", "n": "short"}.items()
    assert index["mappings"]["_meta"]["team"] == "search"
    assert index["settings"]["index.number_of_shards"] == "2"
    assert index["settings"]["index.gc_deletes"] == "10m"


def test_mappings_that_the_server_refuses_stop_the_start_with_its_reason(mirror, db, sink):
    db.things.insert_one({})
    mirror.set_up(sink={"mappings": {"properties": {"name": {"type": "txet"}}}})
    refusal = mirror.command("run", "--once").expect(2).stderr
    assert "leafcutter.yaml:" in refusal
    assert "txet" in refusal
    assert sink.indexes() == {}


def test_the_example_finds_a_misspelt_word_and_a_phrase(leafcutter, source, sink):
    def product(key, name, description, status="published"):
        own = {"_id": key, "name": name, "description": description, "status": status}
        return own | {"price": Decimal128("19.90"), "cost": SECRET, "supplier": SECRET}

    products = source.client.shop.products
    products.insert_many(
        [
            product("a", "Espresso machine", "A boiler of stainless steel"),
            product("b", "Kettle", "Steel, and nearly stainless"),
            product("c", "Espresso cups", "Stainless steel", "draft"),
        ]
    )
    leafcutter.configure((Path(__file__).parents[2] / "examples/search.yaml").read_text())
    leafcutter.environment |= {"MONGODB_URI": source.uri(), "SEARCH_URL": sink.server.url}
    try:
        leafcutter.run_once()
        leafcutter.command("verify").expect(0)
        misspelt = {"match": {"name": {"query": "expresso", "fuzziness": "AUTO"}}}
        assert sink.server.search("products", misspelt) == ["a"]
        phrase = {"match_phrase": {"description": "stainless steel"}}
        assert sink.server.search("products", phrase) == ["a"]
        assert sink.server.search("products", {"range": {"price": {"lt": 20}}}) == ["a", "b"]
        assert SECRET not in str(sink.server.call("GET", "/products/_search"))
    finally:
        products.drop()
        sink.server.drop("products")


def test_an_empty_index_that_was_made_beforehand_keeps_its_mappings(mirror, db, sink):
    mappings = {"_meta": {"team": "search"}, "properties": {"n": {"type": "short"}}}
    sink.server.call("PUT", f"/{sink.name('things')}", {"mappings": mappings})
    db.things.insert_one({"n": 1})
    mirror.run_once()
    mirror.assert_equal("things")
    (index,) = sink.indexes().values()
    assert index["mappings"]["properties"]["n"] == {"type": "short"}
    assert index["mappings"]["_meta"]["team"] == "search"


def test_an_empty_index_that_was_made_beforehand_gets_the_defaults_beneath_its_own(
    mirror, db, sink
):
    def template(name):
        return {name: {"match": f"*_{name}", "mapping": {"type": "keyword"}}}

    own = {
        "settings": {"number_of_shards": 2, "mapping.depth.limit": 30},
        "mappings": {"dynamic_templates": [template("code")]},
    }
    sink.server.call("PUT", f"/{sink.name('things')}", own)
    first = {"price": 10, "note": "2020-01-01", "sku_code": "A b"}
    mirror.set_up(sink={"deletes": "soft"})
    insert_in_turn(mirror, db, [first, {"price": 10.75, "note": "soon"}])
    mirror.run_once()
    assert sink.server.search(sink.name("things"), {"range": {"price": {"gt": 10}}}) == ["1"]

    mirror.set_up(sink={"deletes": "soft", "mappings": {"dynamic_templates": [template("tag")]}})
    mirror.run_once()
    db.things.insert_one({"a_tag": "A b", "a_code": "A b", "n": 1})
    mirror.run_once()
    (index,) = sink.indexes().values()
    types = {name: each["type"] for name, each in index["mappings"]["properties"].items()}
    assert [types[name] for name in ("sku_code", "a_code", "a_tag")] == 3 * ["keyword"]
    assert types["n"] == "double"
    assert index["settings"]["index.mapping.depth.limit"] == "30"
    assert index["settings"]["index.mapping.total_fields.limit"] == "10000"
