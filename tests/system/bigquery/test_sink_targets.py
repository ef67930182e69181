"""The names of the tables, and whose they are."""

import json
import time

import pytest

from harness.waiting import wait_for
from support.copying import fill, resyncs_in
from support.kinds.bigquery import CHANGE_COLUMNS

pytestmark = pytest.mark.sinks("bigquery")


@pytest.mark.parametrize("name", ["users", "users_changes"])
def test_a_table_of_another_layout_is_refused_even_with_adopt(mirror, db, sink, name):
    fill(db.users)
    sink.create_dataset()
    sink.emulator.create_table(sink.dataset, name, {"theirs": "INT64"})
    sink.emulator.insert(sink.dataset, name, [{"theirs": 7}])
    mirror.set_up(sink={"adopt": True})

    refusal = mirror.command("run", "--once").expect(1).stderr

    assert f"{sink.dataset}.{name} holds other data" in refusal
    assert sink.emulator.tables(sink.dataset) == [name]
    assert sink.emulator.rows(sink.dataset, name) == [{"theirs": 7}]


def test_another_view_is_replaced_only_with_adopt(mirror, db, sink):
    fill(db.users)
    sink.create_dataset()
    sink.emulator.create_view(sink.dataset, "users", "SELECT 7 AS theirs")

    assert "adopt: true" in mirror.command("run", "--once").expect(1).stderr
    assert sink.emulator.tables(sink.dataset) == ["users"]
    assert sink.emulator.rows(sink.dataset, "users") == [{"theirs": 7}]

    mirror.set_up(sink={"adopt": True})
    mirror.run_once()
    mirror.assert_equal("users")


def premake(sink, required=(), **more):
    fields = [
        {"name": name, "type": kind, "mode": "REQUIRED" if name in required else "NULLABLE"}
        for name, kind in CHANGE_COLUMNS.items()
    ]
    table = {"tableReference": {"tableId": "users_changes"}, "schema": {"fields": fields}}
    sink.create_dataset()
    sink.emulator.call("POST", f"/datasets/{sink.dataset}/tables", table | more)


def test_an_empty_table_is_taken_and_loses_its_expiry(mirror, db, sink):
    fill(db.users)
    partitioning = {"type": "MONTH", "field": "source_time"}
    premake(sink, timePartitioning=partitioning | {"expirationMs": "1000"})

    mirror.run_once()

    mirror.assert_equal("users")
    assert sink.emulator.table(sink.dataset, "users_changes")["timePartitioning"] == partitioning


def test_a_table_that_would_refuse_every_delete_is_refused(mirror, db, sink):
    fill(db.users)
    premake(sink, required=["document"])

    assert "holds other data" in mirror.command("run", "--once").expect(1).stderr


def test_rows_of_a_pipeline_that_started_later_do_not_outrank_the_adopters(mirror, db, sink):
    fill(db.orders)
    mirror.set_up(sink={"adopt": True})
    mirror.start()
    mirror.wait_until_equal("orders")
    epoch = int(time.time()) + 1
    roster = {"holders": [{"epoch": epoch, "parts": [0]}]}
    mark = {"format": 1, "pipeline": "other", "source": "a.users", "roster": roster}
    premake(sink, description="leafcutter:" + json.dumps(mark))
    times = dict.fromkeys(("source_time", "loaded_at"), "2020-01-01T00:00:00Z")
    about = {"operation": "insert", "stamp": f"{epoch:016x}-{1:016x}", "change_id": "theirs"}
    sink.append(
        "users", times | about | {"_id": "1", "provenance": "exact", "document": {"_id": 1}}
    )

    db.users.insert_one({"_id": 1, "whose": "ours"})

    wait_for(lambda: "users" in sink.emulator.tables(sink.dataset), "the view")
    mirror.wait_until_equal("users")


def test_an_owner_may_describe_the_tables_and_drop_the_view(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    mark = sink.emulator.table(sink.dataset, "users_changes")["description"].splitlines()[-1]
    sink.emulator.patch_table(sink.dataset, "users_changes", {"description": f"A\n{mark}\nZ"})
    sink.emulator.drop_table(sink.dataset, "users")

    mirror.run_once()

    mirror.assert_equal("users")
    assert not resyncs_in(mirror.logs)
    lines = sink.emulator.table(sink.dataset, "users_changes")["description"].splitlines()
    assert (lines[0], len(lines), lines[-1]) == ("A", 3, "Z")


def test_a_table_that_is_dropped_under_a_running_process_is_filled_again(mirror, db, sink):
    fill(db.users)
    fill(db.orders)
    mirror.start()
    mirror.wait_until_equal("users", "orders")

    sink.emulator.drop_table(sink.dataset, "users_changes")
    fill(db.users, [10])
    fill(db.orders, [10])

    wait_for(lambda: "users_changes" in sink.emulator.tables(sink.dataset), "the table to return")
    mirror.wait_until_equal("users", "orders")
    assert ("copy", "orders") not in resyncs_in(mirror.logs)


def test_a_collection_named_like_the_changes_of_another_needs_a_suffix(mirror, db, sink):
    fill(db.orders, [1])
    fill(db.orders_changes, [2])

    refusal = mirror.command("run", "--once").expect(2).stderr
    assert f"{db.name}.orders and {db.name}.orders_changes" in refusal
    assert "{collection}_v1" in refusal
    assert sink.emulator.tables(sink.dataset) == []

    mirror.set_up(sink=sink.settings("{collection}_v1"))
    mirror.run_once()
    assert list(sink.documents("orders_v1")) == [1]
    assert list(sink.documents("orders_changes_v1")) == [2]


def test_odd_collection_names_become_legal_tables(mirror, db, sink):
    tables = {
        "fs.files": "fs_files",
        "select": "select",
        "2024-sales report": "2024-sales report",
        "café客户": "café客户",
        "a`b'c\"d\\e/f?g#h%i": "a_b_c_d_e_f_g_h_i",
        "ant🐜": "ant_",
    }
    for name in tables:
        db[name].insert_one({"_id": 1, "name": name})
    mirror.run_once()

    assert sink.targets() == set(tables.values())
    mirror.assert_equal(*tables)
    mirror.command("verify").expect(0)


def test_two_collections_whose_legal_names_are_one_are_refused(mirror, db, sink):
    fill(db["a.b"])
    fill(db["a_b"])

    refusal = mirror.command("run", "--once").expect(2).stderr

    assert f"{db.name}.a.b" in refusal
    assert f"{db.name}.a_b" in refusal
    assert sink.targets() == set()


def test_a_dataset_in_another_location_is_refused(mirror, db, sink):
    fill(db.users)
    dataset = {"datasetReference": {"datasetId": sink.dataset}, "location": "US"}
    sink.emulator.call("POST", "/datasets", dataset)
    mirror.set_up(sink={"location": "EU"})

    assert "is in US, not in EU" in mirror.command("run", "--once").expect(1).stderr
    assert sink.targets() == set()
