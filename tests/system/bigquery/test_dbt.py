"""Real dbt builds the generated project on the emulator. It starts slowly, so each test is long."""

import json
import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from bson import Decimal128

from bigquery.dbt_project import DbtProject
from bigquery.test_view import ODD_NAMES
from harness import oracle
from harness.bigquery import PROJECT
from harness.traffic import RandomWriter
from harness.waiting import wait_for

pytestmark = pytest.mark.sinks("bigquery")

EXAMPLE = Path(__file__).parents[3] / "examples" / "bigquery.yaml"
LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def project(mirror, sink):
    made = DbtProject(mirror, sink)
    yield made
    sink.emulator.drop_dataset(made.dataset)


def write_through_kills(mirror, writer, kills):
    with writer:
        for _ in range(kills):
            worker = mirror.start()
            goal = writer.counts.total() + 40
            wait_for(lambda goal=goal: writer.counts.total() >= goal, "more writes")
            worker.kill()
    mirror.run_once()


def made_up_row(key, number, operation, **contents):
    """A row of a change that the source never had. It was sent an hour before it lands."""
    return {
        "_id": key,
        "operation": operation,
        "stamp": f"{0:016}-{number:016}",
        "change_id": f"{key}-{number}",
        "source_time": LONG_AGO + timedelta(seconds=number),
        "loaded_at": datetime.now(UTC) - timedelta(hours=1),
        "provenance": "exact" if "document" in contents else None,
    } | contents


def shuffled_histories(seed):
    """Rows for 40 keys, some of them twice."""
    chance = random.Random(seed)
    rows = []
    for key in range(40):
        for number in range(1, chance.randint(2, 6)):
            operation = chance.choice(("insert", "update", "delete"))
            contents = {"document": {"n": number}} if operation == "insert" else {}
            rows += [made_up_row(f"k{key}", number, operation, **contents)] * chance.randint(1, 2)
    chance.shuffle(rows)
    return rows


def latest_state(rows):
    state = {}
    for row in sorted(rows, key=lambda row: row["stamp"]):
        if "document" in row:
            state[row["_id"]] = (row["document"]["n"], None)
        elif row["operation"] == "delete" and row["_id"] in state:
            number, deleted_at = state[row["_id"]]
            state[row["_id"]] = (number, deleted_at or row["source_time"])
    return state


def test_the_example_gives_typed_current_tables_with_soft_deletes_and_history(
    mirror, db, sink, project
):
    assert len(EXAMPLE.read_text().splitlines()) <= 10
    endpoint = f"endpoint: {json.dumps(sink.emulator.endpoint)}"
    mirror.configure(
        EXAMPLE.read_text()
        .replace("[shop.*]", f"[{db.name}.*]")
        .replace("dataset: shop", f"dataset: {sink.dataset}")
        .replace("credentials: service-account.json", endpoint)
    )
    mirror.environment |= {
        "MONGODB_URI": mirror.environment["SOURCE_URI"],
        "GOOGLE_CLOUD_PROJECT": PROJECT,
    }
    view = sink.copy("users", soft_deletes=True)
    writer = RandomWriter([db.users], seed=6, pause_seconds=0.01)
    writer.populate(200)
    db.made_up.insert_one({"_id": "real", "n": 0})

    # A delete without a document, whose copy row comes only after the delete is out of sight.
    old_delete = made_up_row("late", 2, "delete", loaded_at=LONG_AGO)
    late_copy = made_up_row("late", 1, "insert", document={"n": 1})
    spread = [
        made_up_row("large", 1, "update", **{part: {"n": 1}})
        for part in ("document", "update_description", "document_before")
    ]
    resent = spread[1] | {"stamp": f"{0:016}-{9:016}"}
    # From a clock that runs ahead, which must not hide the rows after it.
    early = made_up_row("early", 1, "delete", loaded_at=datetime.now(UTC) + timedelta(days=1))
    shuffled = shuffled_histories(seed=6)
    half = len(shuffled) // 2
    first, second = [old_delete, early, *spread, *shuffled[:half]], [late_copy, *shuffled[half:]]

    def assert_current(made_up_rows):
        oracle.assert_equal(db.users, view)
        oracle.assert_equal(db.users, project.copy("users", view))
        rows = project.rows("users")
        deleted = {row["_id"]: row["deleted_at"] for row in rows if row["deleted_at"]}
        assert deleted
        assert deleted == {
            row["_id"]: row["deleted_at"] for row in view.rows() if row["deleted_at"]
        }
        state = {row["_id"]: (row["n"], row["deleted_at"]) for row in project.rows("made_up")}
        assert state == latest_state(made_up_rows) | {"real": (0, None)}

    write_through_kills(mirror, writer, kills=2)
    sink.append("made_up", *first)
    project.generate()
    project.dbt("build")
    assert_current(first)
    tests = [each["unique_id"] for each in project.artifact("run_results.json")["results"]]
    assert {"unique_users__id", "not_null_users__id", "unique_users__cards__key"} <= {
        name.split(".")[2] for name in tests
    }

    write_through_kills(mirror, writer, kills=2)
    unread = made_up_row("unread", 1, "insert", document={"n": 1}, loaded_at=LONG_AGO)
    sink.append("made_up", *second, resent, unread)
    project.dbt("run")
    assert_current(first + second)
    (compiled,) = project.folder.glob("target/compiled/**/users__latest.sql")
    assert re.search(r"AND loaded_at >= TIMESTAMP '20\d\d-[\d\-+:. ]+'", compiled.read_text())

    rows = {row["_id"]: row for row in project.rows("users")}
    for user in db.users.find():
        row, balance = rows[str(user["_id"])], user.get("balance")
        assert (row["status"], row["visits"]) == (user.get("status"), user.get("visits"))
        assert row["balance"] == (balance and float(balance.to_decimal()))
        assert row["seen"] == (user["seen"].replace(tzinfo=UTC) if "seen" in user else None)
        assert row["address__city"] == user.get("address", {}).get("city")
    cards = project.rows("users__cards", "_key")
    assert sorted(
        (int(row["_document_id"]), row["_position"], row["last4"])
        for row in cards
        if not row["deleted_at"]
    ) == [
        (user["_id"], position, card["last4"])
        for user in db.users.find(sort=[("_id", 1)])
        for position, card in enumerate(user.get("cards", []))
    ]

    history = [row["_change_id"] for row in project.rows("users__history", "_change_id")]
    assert history == sorted({row["change_id"] for row in view.changes()})
    (large,) = (row for row in project.rows("made_up__history") if row["_id"] == "large")
    parts = [large[part] for part in ("_document", "_update_description", "_document_before")]
    assert ([json.loads(part) for part in parts], large["n"]) == ([{"n": 1}] * 3, 1)

    project.dbt("run", "--full-refresh")
    assert_current([*first, *second, unread])
    assert project.rows("users") == list(rows.values())
    assert project.rows("users__cards", "_key") == cards

    project.dbt("source", "freshness")
    assert [each["status"] for each in project.artifact("sources.json")["results"]] == ["pass"] * 2


def test_odd_names_declared_columns_and_arrays_build_with_hard_deletes(mirror, db, sink, project):
    odd = "Odd {{ names }}-é"
    numbers = {name: number for number, name in enumerate([*ODD_NAMES, "", "a.b", "*"])}
    del numbers["0"]
    db[odd].insert_one({"_id": 1} | numbers | {"it's {#": [{"_position": 7, "_id": 8}]})
    order = {"status": "paid", "total": Decimal128("2.50"), "undeclared": 1}
    items = [{"sku": "a", "size": {"cm": 3}, "tags": ["x", None, "y"]}, {"sku": "b", "tags": "z"}]
    db.orders.insert_many(
        [
            order | {"_id": 1, "items": items, "history": [[1, 2], [3]]},
            order | {"_id": 2, "items": "none", "total": "unknown"},
            order | {"_id": 3, "items": items},
        ]
    )
    db.create_collection("empty")
    mirror.set_up({"*": {}, "orders": {"columns": {"status": "string", "total": "number"}}})
    mirror.run_once()
    db.orders.delete_one({"_id": 3})
    mirror.run_once()
    project.generate()
    project.dbt("build")

    def table(pattern, *columns):
        (model,) = (name for name in project.models() if re.fullmatch(pattern, name))
        return [tuple(row[name] for name in columns) for row in project.rows(model, "1")]

    assert project.rows("empty") == []
    orders = project.rows("orders")
    assert list(orders[0]) == ["_id", "status", "total", "_changed_at", "_document"]
    assert table("orders", "_id", "status", "total") == [("1", "paid", 2.5), ("2", "paid", None)]
    assert table("orders__items", "_key", "_document_id", "_position", "sku", "size__cm") == [
        ("1/0", "1", 0, "a", 3),
        ("1/1", "1", 1, "b", None),
    ]
    assert table("orders__items__tags", "_parent_key", "_document_id", "_position", "value") == [
        ("1/0", "1", position, tag) for position, tag in enumerate(["x", None, "y"])
    ]
    assert table("orders__history__value", "_key", "value") == [
        ("1/0/0", 1),
        ("1/0/1", 2),
        ("1/1/0", 3),
    ]

    odd_model, *below = sorted(name for name in project.models() if name.startswith("Odd"))
    (row,) = project.rows(odd_model)
    assert list(row.values())[1:-2] == list(numbers.values())
    (array,) = (name for name in below if "it_s" in name)
    (element,) = project.rows(array, "_key")
    assert list(element.values())[:-1] == ["1/0", "1", 0, 7, 8]
