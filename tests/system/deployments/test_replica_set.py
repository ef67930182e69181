"""A replica set of three members, as source and as target."""

import time
from contextlib import contextmanager

import pytest
from pymongo import WriteConcern

from harness.replica_set import ReplicaSet
from harness.traffic import RULES, SECRET, RandomWriter
from harness.waiting import wait_for
from support.copying import LITTLE_MEMORY, fill


class TaggedSet(ReplicaSet):
    def _configuration(self, members):
        configuration = super()._configuration(members)
        for member, entry in zip(members, configuration["members"], strict=True):
            entry["tags"] = {"port": str(member.port)}
        # Else a member that is made to lag could hold the other secondary back too.
        configuration["settings"]["chainingAllowed"] = False
        return configuration


@pytest.fixture(scope="module")
def deployment():
    # The tests call every election, so a busy machine is not to cause one.
    with TaggedSet(3, election_timeout_ms=10_000) as replica_set:
        yield replica_set


@pytest.fixture(autouse=True)
def healthy(deployment):
    deployment.wait_until_healthy()


def start_reading(deployment, mirror, **options):
    mirror.environment["SOURCE_URI"] = deployment.uri(appName=mirror.db.name, **options)
    mirror.start()


def member_being_read(deployment, mirror):
    reads = [{"op": "getmore"}, {"command.readConcern.afterClusterTime": {"$exists": True}}]
    stream = [{"$currentOp": {}}, {"$match": {"appName": mirror.db.name, "$or": reads}}]

    def only_one():
        serving = [
            member
            for member in deployment.members
            if list(deployment.direct_client(member).admin.aggregate(stream))
        ]
        return serving[0] if len(serving) == 1 else None

    return wait_for(only_one, "one member to serve the stream")


@contextmanager
def lagging(deployment, member):
    admin = deployment.direct_client(member).admin
    admin.command("configureFailPoint", "rsSyncApplyStop", mode="alwaysOn")
    try:
        yield
    finally:
        admin.command("configureFailPoint", "rsSyncApplyStop", mode="off")


def writer_for(mirror, **options):
    # A write that an election rolls back would vanish without an event.
    users = mirror.db.users.with_options(write_concern=WriteConcern("majority"))
    return RandomWriter([users], seed=1, transactions=False, tolerate_errors=True, **options)


def test_stream_copy_and_lookups_are_read_from_a_secondary(deployment, outward):
    fill(outward.db.users)
    on_primary = deployment.direct_client(deployment.primary())[outward.db.name]
    on_primary.command("profile", 2)

    start_reading(deployment, outward)
    outward.wait_until_equal("users")
    outward.db.users.update_many({}, {"$inc": {"n": 1}})
    outward.wait_until_equal("users")

    assert member_being_read(deployment, outward) in deployment.secondaries()
    profile = on_primary.system.profile.find({"appName": outward.db.name})
    asked = {next(iter(entry["command"])) for entry in profile}
    assert asked - {"listCollections"} == {"listIndexes"}


def test_read_preference_in_the_uri_outranks_the_default(deployment, outward):
    fill(outward.db.users)
    start_reading(deployment, outward, readPreference="primary")
    assert member_being_read(deployment, outward) is deployment.primary()

    successor = deployment.step_down()

    wait_for(lambda: member_being_read(deployment, outward) is successor, "reading to follow")
    fill(outward.db.users, [10])
    outward.wait_until_equal("users")


def test_reading_leaves_a_secondary_that_becomes_primary(deployment, outward):
    fill(outward.db.users)
    start_reading(deployment, outward)
    first = member_being_read(deployment, outward)

    admin = deployment.direct_client(first).admin
    wait_for(lambda: admin.command("replSetStepUp", check=False)["ok"], "it to be elected")

    wait_for(lambda: member_being_read(deployment, outward) is not first, "reading to move")
    assert member_being_read(deployment, outward) is not deployment.primary()
    fill(outward.db.users, [10])
    outward.wait_until_equal("users")
    assert "reading from another member" in outward.logs


def test_reading_leaves_a_secondary_that_falls_far_behind(deployment, outward):
    fill(outward.db.users)
    start_reading(deployment, outward)
    outward.wait_until_equal("users")
    first = member_being_read(deployment, outward)

    with lagging(deployment, first):
        fill(outward.db.users, [10])
        fill(outward.db.users, [11])
        outward.wait_until_equal("users", timeout=120)
        assert member_being_read(deployment, outward) not in (first, deployment.primary())


def test_copy_from_a_lagging_secondary_holds_nothing_stale_or_revived(deployment, outward):
    slow = deployment.secondaries()[0]
    writer = writer_for(outward, window=3000)
    writer.populate(3000)
    outward.set_up(memory=LITTLE_MEMORY)
    outward.environment["SOURCE_URI"] = deployment.uri(
        readPreference="secondary", readPreferenceTags=f"port:{slow.port}", appName=outward.db.name
    )

    def is_copied_after_another_delay():
        with lagging(deployment, slow):
            time.sleep(0.2)
        return f"sink copy: copied {outward.db.name}.users" in outward.logs

    with writer:
        with lagging(deployment, slow):
            outward.db.users.update_many({"_id": {"$mod": [3, 0]}}, {"$set": {"late": True}})
            outward.db.users.delete_many({"_id": {"$mod": [3, 1]}})
            outward.worker = outward.spawn("run")
            # Its first read waits there for the writes that the member lacks.
            assert member_being_read(deployment, outward) is slow
        wait_for(is_copied_after_another_delay, "the copy", 120, interval=0.2)

    outward.wait_until_equal("users")


@pytest.mark.parametrize("direction", ["outward", "inward"])
def test_nothing_is_lost_across_elections(request, deployment, direction):
    mirror = request.getfixturevalue(direction)
    writer = writer_for(mirror)
    writer.populate(500)
    mirror.set_up({"users": RULES})
    mirror.start()

    for _ in range(2):
        with writer:
            deployment.step_down()
            deployment.wait_until_healthy()
        writer.write(20)
        mirror.wait_until_equal("users")

    mirror.command("verify").expect(0)
    assert not mirror.leaks(SECRET)
