"""The first copy, and following changes."""


def test_run_once_copies_what_exists(mirror, db):
    db.users.insert_many({"_id": n} for n in range(100))
    mirror.run_once()
    mirror.assert_equal("users")
    mirror.start()
    db.users.delete_one({"_id": 1})
    mirror.wait_until_equal("users")
