"""Walks through the main job: copy, follow, crash, verify, query."""

import json
import secrets
import sys
import tempfile
import textwrap
import time
from pathlib import Path

from demo.shop import Shop
from harness.copies import SqliteCopy
from harness.leafcutter import Leafcutter
from harness.process import Process, unwind_on_signals
from harness.replica_set import ReplicaSet
from harness.server import Collection

CONFIG = Path(__file__).parent.parent / "examples" / "shop.yaml"
CUSTOMERS = 20_000
ORDERS = 80_000
QUERY = """\
SELECT customers.doc ->> '$.address.city' AS city, count(*), sum(total)
FROM orders JOIN customers ON customers.id = CAST(customerId AS TEXT)
WHERE status = 'shipped' GROUP BY city ORDER BY sum(total) DESC"""


def heading(text: str) -> None:
    print(f"\n\033[1m{text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


def show(text: str) -> None:
    if text.strip():
        print(textwrap.indent(text.rstrip(), "   "), flush=True)


def watch(run: Process, seconds: int, shop: Shop, orders: Collection, copy: SqliteCopy) -> None:
    """Passes the program's log on, and once a second counts the orders on both sides."""
    shown = 0
    for _ in range(seconds):
        time.sleep(1)
        log = run.log
        show(log[shown:])
        shown = len(log)
        if not run.running:
            sys.exit(f"leafcutter exited with status {run.status}")
        placed = orders.count_documents({"status": {"$ne": "cart"}})
        ((mirrored,),) = copy.query("SELECT count(*) FROM orders")
        show(
            f"{shop.writes:>6,} live writes | orders: {placed:,} in MongoDB, {mirrored:,} in SQLite"
        )


def main() -> None:
    unwind_on_signals()
    heading(f"Starting a throw-away MongoDB with {CUSTOMERS:,} customers and {ORDERS:,} orders")
    with (
        ReplicaSet() as mongodb,
        tempfile.TemporaryDirectory(prefix="leafcutter-demo-") as folder,
        Leafcutter(Path(folder), CONFIG.read_text()) as leafcutter,
    ):
        leafcutter.environment = {"MONGODB_URI": mongodb.uri(), "HASH_KEY": secrets.token_hex()}
        database = mongodb.client.shop
        shop = Shop(database, CUSTOMERS, ORDERS)
        copy = SqliteCopy(Path(folder) / "shop.db", "orders")
        show(mongodb.uri())

        heading("The whole configuration, examples/shop.yaml")
        show(CONFIG.read_text())

        with shop:
            heading("leafcutter run: copies what exists and follows changes, while the shop trades")
            run = leafcutter.start()
            run.wait_for_log("copied")
            watch(run, 5, shop, database.orders, copy)

            heading("kill -9, two seconds of missed writes, and leafcutter run again")
            run.kill()
            time.sleep(2)
            run = leafcutter.start()
            watch(run, 3, shop, database.orders, copy)

        heading("The shop closes. leafcutter verify compares every document")
        outcome = leafcutter.command("verify")
        show(outcome.stdout)
        outcome.expect(0)
        run.terminate()

        heading("One customer, on each side of the rules")
        show(f"MongoDB  {json.dumps(database.customers.find_one(17), separators=(',', ':'))}")
        ((mirrored,),) = copy.query("SELECT doc FROM customers WHERE id = '17'")
        show(f"SQLite   {mirrored}")

        heading("A question for the copy, which production never feels")
        show(QUERY)
        print()
        for city, orders, revenue in copy.query(QUERY):
            show(f"{city:<10}{orders:>7,} orders {revenue:>12,.2f}")
    heading("The copy equals the source. Everything is stopped and removed.")


main()
