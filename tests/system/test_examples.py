"""The files under examples/ run as they are."""

from datetime import datetime
from pathlib import Path

import pytest

from harness.leaks import collections_holding, files_holding
from harness.traffic import HASH_KEY, SECRET

# Each of the others is run by the tests of its sink.
EXAMPLES = [Path(__file__).parents[2] / "examples" / name for name in ("mongodb.yaml", "shop.yaml")]


@pytest.fixture
def shop(source_server, target_server):
    db = source_server.client.shop
    db.customers.insert_one(
        {
            "_id": 1,
            "email": "ada@example.com",
            "tier": "gold",
            "passwordHash": SECRET,
            "address": {"city": "Oslo", "street": SECRET},
            "cards": [{"number": SECRET}],
        }
    )
    order = {"customerId": 1, "items": [{"price": 2.5}], "placedAt": datetime(2026, 1, 31)}
    db.orders.insert_many(order | {"status": status} for status in ("cart", "paid"))
    yield db
    source_server.client.drop_database("shop")
    target_server.client.drop_database("analytics")


@pytest.mark.usefixtures("shop")
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_runs_to_a_passing_verify(leafcutter, source_server, target_server, example):
    leafcutter.configure(example.read_text())
    leafcutter.environment |= {
        "MONGODB_URI": source_server.uri(),
        "ANALYTICS_URI": target_server.uri(),
        "HASH_KEY": HASH_KEY,
    }
    leafcutter.run_once()
    verified = leafcutter.command("verify", "--json").expect(0).json()["collections"]
    assert {each["collection"] for each in verified if each["documents"]} == {
        "shop.customers",
        "shop.orders",
    }
    assert files_holding(SECRET, leafcutter.folder) == []
    assert collections_holding(SECRET, target_server.client.analytics) == []
