"""A collection goes and comes back, under every policy and every width of stream."""

import itertools

import pytest

from harness import oracle
from harness.waiting import wait_for
from support.copying import fill

POLICIES = {
    f"{on_drop}_{deletes}": {"on_drop": on_drop, "deletes": deletes}
    for on_drop, deletes in itertools.product(["mirror", "keep"], ["hard", "soft", "ignore"])
}
# The narrowest stream that covers these patterns is of that width.
STREAMS = {"collection": ["{}.users"], "database": ["{}.*"], "cluster": ["{}.users", "{}x.orders"]}
REMOVALS = {
    "drop": lambda db: db.users.drop(),
    "rename": lambda db: db.users.rename("former"),
    "drop database": lambda db: db.client.drop_database(db.name),
}


def states(sink, target):
    return {
        key: (document["n"], "deleted" if "deleted_at" in document else "live")
        for key, document in sink.documents(target).items()
    }


def left_behind(policy, keys):
    if policy["on_drop"] == "keep" or policy["deletes"] == "ignore":
        return {key: (key, "live") for key in keys}
    return {key: (key, "deleted") for key in keys} if policy["deletes"] == "soft" else {}


@pytest.fixture
def under_every_policy(leafcutter, source, db, sink, stream):
    sinks = {name: sink.settings(name + "_{collection}") | POLICIES[name] for name in POLICIES}
    patterns = [pattern.format(db.name) for pattern in STREAMS[stream]]
    leafcutter.configure({"source": {"uri": source.uri()}, "collections": patterns, "sinks": sinks})
    fill(db.users, range(3))
    return leafcutter


def wait_for_policies(sink, gone, live):
    for name, policy in POLICIES.items():
        expected = left_behind(policy, gone) | live

        def is_as_expected(name=name, expected=expected):
            assert states(sink, f"{name}_users") == expected, name
            return True

        wait_for(is_as_expected, f"the policy {name}", tolerate=(AssertionError,))


@pytest.mark.parametrize("stream", STREAMS)
def test_each_removal_obeys_the_policy_and_a_return_is_followed(under_every_policy, db, sink):
    worker = under_every_policy.start()
    gone, live = [], {key: (key, "live") for key in range(3)}
    wait_for_policies(sink, gone, live)

    for key, remove in enumerate(REMOVALS.values(), start=10):
        remove(db)
        gone += live
        wait_for_policies(sink, gone, {})
        fill(db.users, [0, key])
        live = {0: (0, "live"), key: (key, "live")}
        wait_for_policies(sink, gone, live)

    under_every_policy.command("verify").expect(0)
    assert worker.terminate() == 0
    wait_for_policies(sink, gone, live)


@pytest.mark.parametrize("stream", STREAMS)
def test_removal_and_return_while_stopped_obey_the_policy(under_every_policy, db, sink):
    under_every_policy.run_once()
    gone = [0, 1, 2]

    for key, remove in enumerate(REMOVALS.values(), start=10):
        remove(db)
        db.users.insert_many([{"_id": 0, "n": -key}, {"_id": key, "n": key}])
        under_every_policy.run_once()
        wait_for_policies(sink, gone, {0: (-key, "live"), key: (key, "live")})
        gone.append(key)


def test_return_of_a_kept_collection_warns_that_a_resync_removes_the_old_documents(mirror, db):
    mirror.set_up(sink={"on_drop": "keep"})
    fill(db.users)
    mirror.run_once()
    db.users.drop()
    fill(db.users, [20])

    assert "its next resync removes them" in mirror.run_once().stderr
    mirror.command("resync").expect(0)

    mirror.assert_equal("users")


def test_dropped_database_spares_one_whose_name_begins_alike(leafcutter, source, db, sink):
    sibling = source.client[f"{db.name}2"]
    fill(db.users)
    fill(sibling.users)
    leafcutter.configure(
        {
            "source": {"uri": source.uri()},
            "collections": [f"{db.name}*.*"],
            "sinks": {"copy": sink.settings("{db}_{collection}")},
        }
    )
    leafcutter.run_once()

    source.client.drop_database(db.name)
    log = leafcutter.run_once().stderr

    assert not sink.documents(f"{db.name}_users")
    oracle.assert_equal(sibling.users, sink.copy(f"{sibling.name}_users"))
    assert sibling.name not in log


def test_drop_spares_a_collection_whose_name_begins_alike(mirror, db):
    fill(db.users)
    fill(db.users2)
    mirror.run_once()

    db.users.drop()
    mirror.run_once()

    mirror.assert_equal("users", "users2")
