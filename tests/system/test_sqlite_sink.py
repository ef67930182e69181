"""What the SQLite sink adds to the conformance suite."""

import sqlite3
import stat
from contextlib import closing
from datetime import datetime

import pytest
from bson import Decimal128

from harness.traffic import RandomWriter
from harness.waiting import wait_for
from support.odd_values import EXTREMES

pytestmark = pytest.mark.sinks("sqlite")


def test_columns_show_typed_values_and_null_for_the_rest(mirror, db, sink):
    columns = {
        "status": "string",
        "count": "integer",
        "total": "number",
        "paid": "boolean",
        "time": "timestamp",
        "items": "json",
        "address.city": "string",
    }
    order = {"status": "open", "count": 2.0, "total": Decimal128("10.75"), "paid": True}
    order |= {"_t": datetime(2026, 1, 31), "items": [1, 2], "address": {"city": "Oslo"}}
    db.orders.insert_many([{"_id": 1} | order, {"_id": 2, "status": 5, "count": "many"}])
    mirror.set_up({"orders": {"rename": {"_t": "time"}, "columns": columns}})
    mirror.start()
    mirror.wait_until_equal("orders")
    names = ", ".join(f'"{name}"' for name in columns)
    assert sink.execute(f"SELECT {names} FROM orders ORDER BY id") == [
        ("open", 2, 10.75, 1, "2026-01-31T00:00:00.000Z", "[1,2]", "Oslo"),
        (None,) * 7,
    ]


def test_a_new_column_needs_no_new_copy(mirror, db, sink):
    db.orders.insert_one({"_id": 1, "status": "open"})
    mirror.run_once()
    mirror.set_up({"*": {"columns": {"status": "string"}}})
    assert "copying" not in mirror.run_once().stderr
    assert sink.execute("SELECT status FROM orders") == [("open",)]


def test_sqlite_itself_takes_extreme_values_for_json(mirror, db, sink):
    db.things.insert_one({"_id": 1} | EXTREMES)
    mirror.start()
    mirror.wait_until_equal("things")
    query = """SELECT json_valid(doc), doc ->> '$."beyond a double"', doc ->> 'nan' FROM things"""
    assert sink.execute(query) == [(1, 2**53 + 1, "NaN")]


def test_readers_and_the_sink_do_not_block_each_other(mirror, db, sink):
    writer = RandomWriter([db.users], seed=10)
    writer.populate(100)
    mirror.start()
    mirror.wait_until_equal("users")
    everything = "SELECT id, doc FROM users"
    # Without a timeout, a reader that had to wait would fail.
    with closing(sqlite3.connect(sink.path, timeout=0, isolation_level=None)) as reader:
        with writer:
            seen = set()
            wait_for(
                lambda: seen.add(hash(tuple(reader.execute(everything)))) or len(seen) > 20,
                "twenty states of the table",
                interval=0.002,
            )
        reader.execute("BEGIN")
        snapshot = reader.execute(everything).fetchall()
        writer.write(50)
        mirror.wait_until_equal("users")
        assert reader.execute(everything).fetchall() == snapshot


def test_only_the_owner_may_read_the_files(mirror, db, tmp_path):
    db.users.insert_one({"_id": 1})
    mirror.start()
    mirror.wait_until_equal("users")
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in tmp_path.glob("*.db*")}
    assert {mirror.sink.path.name, f"{mirror.sink.path.name}-wal", "leafcutter-state.db"} <= {
        *modes
    }
    assert modes == dict.fromkeys(modes, 0o600)
