"""The typed columns of the view."""

import json
import math
from datetime import UTC, datetime

import pytest
from bson import Decimal128, Int64, ObjectId
from bson.datetime_ms import DatetimeMS

pytestmark = pytest.mark.sinks("bigquery")

TYPES = ("string", "integer", "number", "boolean", "timestamp")
OID = "65a1b2c3d4e5f60718293a4b"
YEAR_1_MS = -62_135_596_800_000

# A value, and what the types show of it. The others show NULL.
SHOWN = [
    ("Ada", {"string": "Ada"}),
    ("", {"string": ""}),
    ("5", {"string": "5", "number": 5}),
    ("true", {"string": "true"}),
    ("null", {"string": "null"}),
    ("2026-02-31T09:30:00.000Z", {"string": "2026-02-31T09:30:00.000Z"}),
    ("2026-01-31", {"string": "2026-01-31"}),
    (ObjectId(OID), {"string": OID}),
    (5, {"integer": 5, "number": 5}),
    (5.0, {"integer": 5, "number": 5}),
    (-0.0, {"integer": 0, "number": 0}),
    (5.5, {"number": 5.5}),
    (1e300, {"number": 1e300}),
    (Int64(2**53 + 1), {"integer": 2**53 + 1, "number": 2.0**53}),
    (Int64(-(2**63)), {"integer": -(2**63), "number": -(2.0**63)}),
    (-math.inf, {"string": "-Infinity", "number": -math.inf}),
    (math.nan, {"string": "NaN", "number": math.nan}),
    (Decimal128("10.750"), {"string": "10.750", "number": 10.75}),
    (Decimal128("1E+3"), {"string": "1E+3", "number": 1000}),
    (True, {"boolean": True}),
    (False, {"boolean": False}),
    (
        datetime(2026, 1, 31, 9, 30, 0, 250_000),
        {
            "string": "2026-01-31T09:30:00.250Z",
            "timestamp": datetime(2026, 1, 31, 9, 30, 0, 250_000, UTC),
        },
    ),
    (DatetimeMS(YEAR_1_MS - 1), {"string": "0000-12-31T23:59:59.999Z"}),
    (DatetimeMS(253_402_300_800_000), {"string": "+010000-01-01T00:00:00.000Z"}),
    ([5], {}),
    ({"a": 5}, {}),
    (None, {}),
]

ODD_NAMES = [
    *("it's", 'a"b', "a`b", "a\\", "a\nb", "first name", "first_name", "prénom", "蟻", "0", "$x"),
    *("{{ x }}", "{% raw %}", "a;b--", "select", "Name", "name", "_TABLE_x", "_partitioned"),
    *("deleted_at", "_DOCUMENT", "_changed_at", "a__b", "x" * 301, "x" * 302),
]


def test_a_value_of_another_type_is_null(mirror, db, sink):
    columns = {f"a_{kind}": kind for kind in (*TYPES, "json")}
    db.things.insert_many(
        {"_id": key} | dict.fromkeys(columns, value) for key, (value, _) in enumerate(SHOWN)
    )
    db.things.insert_one({"_id": len(SHOWN)})
    mirror.set_up({"things": {"columns": columns}})
    mirror.run_once()

    rows = sorted(sink.copy("things").rows(), key=lambda row: int(row["_id"]))
    for row, (value, shown) in zip(rows, [*SHOWN, (None, {})], strict=True):
        found = {kind: row[f"a_{kind}"] for kind in TYPES if row[f"a_{kind}"] is not None}
        if shown.get("string") == "NaN":
            assert math.isnan(found["number"])
            found["number"] = math.nan
        assert found == shown, value
        assert (row["a_json"] is None) == (value is None)
        assert json.loads(row["a_json"] or "null") == row["_document"].get("a_json")


def test_odd_paths_get_columns_of_their_own_that_keep_their_names(mirror, db, sink):
    numbers = {name: number for number, name in enumerate(ODD_NAMES)}
    db.things.insert_one({"_id": -1, "a": {"b": -2}, "a.b": -3, "list": [-4]} | numbers)

    def typed_columns(*paths):
        mirror.set_up({"things": {"columns": dict.fromkeys(paths, "integer")}})
        mirror.run_once()
        (row,) = sink.copy("things").rows()
        assert (row.pop("_id"), row.pop("_document")["_id"]) == ("-1", -1)
        del row["_changed_at"]
        return row

    few = typed_columns(*ODD_NAMES[::3])
    every = typed_columns("a.b", "_id", "list.0", *ODD_NAMES)
    assert list(every.values()) == [-2, -1, None, *numbers.values()]
    assert few.items() < every.items()
    assert (every["a__b"], every["select"]) == (-2, numbers["select"])
    assert len(sink.changes("things")) == 1
