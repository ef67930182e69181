"""Excluded data never leaves the process."""

import pytest

from harness.traffic import SECRET


@pytest.mark.parametrize("where", [{}, {"where": {"hidden": None}}], ids=["plain", "filtered"])
def test_an_excluded_field_leaves_in_no_shape(mirror, db, where):
    card = {"last4": 1234, "pin": SECRET}
    shapes = [
        {"cards": [card]},
        {"cards": card},
        {"cards": [[card], [[card]]]},
        {"cards": {"0": card}},
        {"cards.pin": SECRET},
    ]
    db.users.insert_many({"_id": n} | shape for n, shape in enumerate(shapes))
    mirror.set_up({"users": {"exclude": ["cards.pin"]} | where})
    worker = mirror.start()
    mirror.wait_until_equal("users")
    db.users.insert_many({"_id": 10 + n} | shape for n, shape in enumerate(shapes))

    updates = [
        {"$push": {"cards": card}},
        {"$set": {"cards.0.pin": f"{SECRET}-2"}},
        {"$set": {"cards": [card, card, card]}},
    ]
    for update in updates:
        db.users.update_one({"_id": 0}, update | {"$inc": {"version": 1}})
        mirror.wait_until_equal("users")
    for shape in shapes:
        db.users.replace_one({"_id": 0}, shape)
        mirror.wait_until_equal("users")

    assert worker.terminate() == 0
    mirror.command("verify").expect(0)
    assert mirror.leaks(SECRET) == []
