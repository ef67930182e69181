"""Collections that take another's place, and rules that follow a collection to its new name."""

import pytest

from harness import oracle
from harness.naive_rules import Rules
from harness.traffic import SECRET
from support.copying import fill, resyncs_in

NO_PASSWORD = {"exclude": ["password"]}


def rename_over(db):
    db.staging.rename("users", dropTarget=True)


def write_out(db):
    db.staging.aggregate([{"$out": "users"}])


@pytest.mark.parametrize("replace", [rename_over, write_out])
@pytest.mark.parametrize("others", [{}, {"orders": {}}], ids=["collection", "database"])
def test_collection_put_in_place_leaves_only_its_own_documents(mirror, db, replace, others):
    fill(db.users, range(10), version="old")
    fill(db.staging, range(5, 15), version="new")
    fill(db.orders)
    mirror.set_up({"users": {}} | others)
    mirror.start().wait_for_log("copied", count=1 + len(others))

    replace(db)
    mirror.wait_until_equal("users", *others)
    db.users.update_one({"_id": 5}, {"$inc": {"n": 1}})
    mirror.wait_until_equal("users")

    reasons = resyncs_in(mirror.logs)
    assert set(reasons) == {("copy", "users")}
    assert "renamed" in reasons["copy", "users"]


def test_two_collections_that_swap_names_while_stopped_swap_targets(mirror, db):
    fill(db.blue, range(5))
    fill(db.green, range(3, 8), green=True)
    mirror.run_once()

    db.blue.update_many({}, {"$set": {"blue": True}})
    for old, new in [("blue", "spare"), ("green", "blue"), ("spare", "green")]:
        db[old].rename(new)
    mirror.run_once()

    mirror.assert_equal("blue", "green", "spare")


def rebuild_with_out(db):
    db.users.aggregate([{"$match": {"n": {"$gt": 3}}}, {"$out": "users"}])


def move_in_from_another_database(db):
    staging = db.client[f"{db.name}_staging"].users
    fill(staging, range(5, 15), password=SECRET)
    db.client.admin.command(
        "renameCollection", staging.full_name, to=db.users.full_name, dropTarget=True
    )


@pytest.mark.parametrize("replace", [rebuild_with_out, move_in_from_another_database])
def test_scratch_collection_under_a_pattern_gets_no_target_and_leaks_nothing(
    mirror, db, sink, replace
):
    fill(db.users, password=SECRET)
    # Soft deletes keep whatever has reached a scratch target.
    mirror.set_up({"*": {}, "users": NO_PASSWORD}, sink={"deletes": "soft"})
    mirror.start().wait_for_log("copied")

    replace(db)

    mirror.wait_until_equal("users")
    assert sink.targets() == {"users"}
    assert not mirror.leaks(SECRET)


def test_exclusion_under_a_misspelt_collection_is_refused(mirror, db):
    fill(db.users, password=SECRET)
    mirror.set_up({"*": {}, "user": NO_PASSWORD})

    outcome = mirror.command("run", "--once").expect(2)

    assert f"{db.name}.users" in outcome.stderr
    assert not mirror.leaks(SECRET)


@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_exclusions_follow_a_collection_to_its_new_names(mirror, db, sink, running):
    fill(db.users, password=SECRET)
    mirror.set_up({"*": {}, "users": NO_PASSWORD})
    mirror.run_once()

    for key, (old, new) in enumerate([("users", "users_old"), ("users_old", "attic")], start=10):
        if running:
            mirror.start()
        db[old].rename(new)
        fill(db[new], [key], password=SECRET)
        if not running:
            mirror.start()
        oracle.wait_until_equal(db[new], sink.copy(new), Rules(**NO_PASSWORD), worker=mirror.worker)
        mirror.wait_until_equal(old)
        mirror.worker.kill()

    mirror.command("resync").expect(0)
    mirror.command("verify").expect(0)
    assert not mirror.leaks(SECRET)


def test_exclusions_hold_under_a_new_name_after_the_state_is_lost(mirror, db):
    fill(db.users, password=SECRET)
    mirror.set_up({"*": {}, "users": NO_PASSWORD})
    mirror.run_once()
    db.users.rename("users_old")
    fill(db.users, password=SECRET)
    mirror.run_once()
    mirror.delete_state()

    mirror.run_once()

    assert not mirror.leaks(SECRET)
