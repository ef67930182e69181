"""A made-up shop: its data, and the traffic of a busy day."""

import random
import threading
from datetime import UTC, datetime
from typing import Self

from pymongo.database import Database

from harness.server import Document

_CITIES = ("Lisbon", "Nairobi", "Osaka", "Quito", "Tallinn", "Toronto")
_PRICES = {"kettle": 39.5, "lamp": 24.25, "mug": 8.5, "rug": 120.0, "stool": 45.75}
_STATUSES = ("cart", "placed", "paid", "shipped")
_RECENT_ORDERS = 300


class Shop:
    """Takes orders in the background for the length of a `with` block."""

    def __init__(self, database: Database[Document], customers: int, orders: int) -> None:
        self.writes = 0
        self._database = database
        self._random = random.Random(1)
        self._customers = customers
        self._orders = 0
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._trade, daemon=True)
        database.customers.insert_many(self._customer(number) for number in range(customers))
        database.orders.insert_many(self._order() for _ in range(orders))

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._thread.join()

    def _trade(self) -> None:
        events = (self._take_order, self._move_order, self._change_customer, self._cancel_order)
        while not self._closing.wait(0.001):
            self._random.choices(events, weights=(4, 4, 1, 1))[0]()
            self.writes += 1

    def _take_order(self) -> None:
        self._database.orders.insert_one(self._order())

    def _move_order(self) -> None:
        status = self._random.choice(_STATUSES)
        self._database.orders.update_one(self._recent_order(), {"$set": {"status": status}})

    def _cancel_order(self) -> None:
        self._database.orders.delete_one(self._recent_order())

    def _change_customer(self) -> None:
        self._database.customers.update_one(
            {"_id": self._random.randrange(self._customers)},
            {"$set": {"address": self._address()}, "$push": {"cards": self._card()}},
        )

    def _recent_order(self) -> Document:
        return {"_id": self._orders - self._random.randrange(_RECENT_ORDERS)}

    def _customer(self, number: int) -> Document:
        return {
            "_id": number,
            "email": f"customer{number}@example.com",
            "passwordHash": self._random.randbytes(8).hex(),
            "tier": self._random.choices(("basic", "plus", "gold"), weights=(6, 3, 1))[0],
            "address": self._address(),
            "cards": [self._card()],
        }

    def _address(self) -> Document:
        street = f"{self._random.randint(1, 200)} Example Street"
        return {"street": street, "city": self._random.choice(_CITIES)}

    def _card(self) -> Document:
        number = f"0000-0000-0000-{self._random.randrange(10_000):04}"
        return {"number": number, "expires": self._random.randint(2030, 2035)}

    def _order(self) -> Document:
        self._orders += 1
        products = self._random.sample(list(_PRICES), self._random.randint(1, 3))
        return {
            "_id": self._orders,
            "customerId": self._random.randrange(self._customers),
            "status": self._random.choice(_STATUSES),
            "items": [{"product": product, "price": _PRICES[product]} for product in products],
            "placedAt": datetime.now(UTC),
        }
