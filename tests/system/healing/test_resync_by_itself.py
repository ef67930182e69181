"""A resync starts unasked after a change to the file, the state or a target, and says why."""

import pytest

from harness import oracle
from harness.traffic import SECRET
from support.copying import fill, resyncs_in

BOTH = {"users": {}, "orders": {}}


@pytest.fixture
def copied(mirror, db):
    fill(db.users, password=SECRET)
    fill(db.orders)
    mirror.set_up(BOTH)
    mirror.run_once()


@pytest.mark.usefixtures("copied")
def test_changed_rules_resync_that_collection_alone(mirror):
    for rules in [{"exclude": ["password"]}, {"where": {"n": {"$lt": 5}}}, {"hash": ["n"]}, {}]:
        mirror.set_up(BOTH | {"users": rules})

        outcome = mirror.run_once()

        mirror.assert_equal("users", "orders")
        assert resyncs_in(outcome.stderr) == {("copy", "users"): "its rules have changed"}


@pytest.mark.parametrize(
    ("settings", "removal"),
    [
        ({}, "delete"),
        ({"deletes": "soft"}, "delete"),
        ({"deletes": "ignore"}, "delete"),
        ({"on_drop": "keep"}, "drop"),
    ],
    ids=["hard", "soft", "ignore", "kept"],
)
def test_newly_excluded_field_leaves_every_document(mirror, db, sink, settings, removal):
    fill(db.users, password=SECRET)
    mirror.set_up({"users": {}}, sink=settings)
    mirror.run_once()
    if removal == "delete":
        db.users.delete_one({"_id": 1})
    else:
        db.users.drop()
    mirror.run_once()
    before = sink.documents("users")
    assert mirror.leaks(SECRET)

    mirror.set_up({"users": {"exclude": ["password"]}}, sink=settings)
    mirror.run_once()

    for document in before.values():
        del document["password"]
    assert sink.documents("users") == before
    assert not mirror.leaks(SECRET)


@pytest.mark.usefixtures("copied")
def test_added_collection_alone_is_copied(mirror, db):
    fill(db.items)
    db.users.delete_one({"_id": 1})
    mirror.set_up(BOTH | {"items": {}})

    log = mirror.run_once().stderr

    mirror.assert_equal("users", "orders", "items")
    assert f"copied {db.name}.items" in log
    assert "users" not in log


@pytest.mark.usefixtures("copied")
def test_collection_that_returns_to_the_file_catches_up_on_what_it_missed(mirror, db):
    mirror.set_up({"orders": {}})
    db.users.delete_one({"_id": 1})
    mirror.run_once()
    mirror.set_up(BOTH)

    outcome = mirror.run_once()

    mirror.assert_equal("users", "orders")
    assert set(resyncs_in(outcome.stderr)) == {("copy", "users")}


@pytest.mark.usefixtures("copied")
def test_added_sink_alone_is_filled(mirror, db, make_sink, sink_kind):
    second = make_sink(sink_kind)
    db.users.delete_one({"_id": 1})
    mirror.set_up(BOTH, more_sinks={"second": second.settings()})

    log = mirror.run_once().stderr

    mirror.assert_equal("users", "orders")
    for name in BOTH:
        oracle.assert_equal(db[name], second.copy(name))
    assert "sink copy" not in log


@pytest.mark.usefixtures("copied")
def test_lost_state_resyncs_the_marked_targets(mirror, db):
    mirror.delete_state()
    db.users.delete_one({"_id": 1})
    db.orders.drop()

    reasons = resyncs_in(mirror.run_once().stderr)

    mirror.assert_equal("users", "orders")
    assert set(reasons) == {("copy", "users"), ("copy", "orders")}
    assert all("the state has no record" in reason for reason in reasons.values())


@pytest.mark.usefixtures("copied")
def test_start_other_than_copy_is_refused_once_the_state_is_gone(mirror, db, sink):
    mirror.set_up(BOTH, source={"start": "now"})
    mirror.run_once()
    mirror.delete_state()
    db.users.delete_one({"_id": 1})

    # Twice, lest the refusal leave a state that makes the next attempt pass.
    for _ in range(2):
        assert "use start: copy" in mirror.command("run", "--once").expect(2).stderr

    mirror.set_up(BOTH)
    mirror.run_once()
    mirror.assert_equal("users", "orders")


@pytest.mark.usefixtures("copied")
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_removed_target_alone_is_copied_again(mirror, db, sink, running):
    if running:
        mirror.start()
    sink.drop("users")
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
    if not running:
        mirror.start()

    mirror.wait_until_equal("users", "orders")
    assert f"copying {db.name}.users again, because" in mirror.worker.log
    assert "orders" not in mirror.worker.log


@pytest.mark.usefixtures("copied")
def test_destination_that_is_wiped_under_a_running_process_is_filled_again(mirror, db, sink):
    mirror.start()

    sink.wipe()
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})

    mirror.wait_until_equal("users", "orders")
