"""A sharded cluster as source and as target, under the roles that the documentation gives."""

import secrets

import pytest

from harness.proxy import Proxy
from harness.replica_set import ReplicaSet
from harness.sharded_cluster import ShardedCluster
from harness.traffic import RULES, SECRET, RandomWriter
from support.copying import fill
from support.documented_roles import create_user, privileges
from support.log_file import LogFile, assert_ids_differ_and_stamps_rise, outline


class SecuredCluster(ShardedCluster):
    """Wants a login at mongos, and reshards without the usual five minutes of waiting."""

    def __init__(self, key_file):
        self._key = ["--keyFile", str(key_file)]
        super().__init__(options=self._key)
        at_once = ["--setParameter", "reshardingMinimumOperationDurationMillis=0"]
        patiently = ["--setParameter", "reshardingCriticalSectionTimeoutMillis=120000"]
        options = [*self._key, *at_once, *patiently]
        self.config_server = ReplicaSet(config_server=True, options=options)

    def _start(self):
        super()._start()
        # Half a minute more, in the versions that know this parameter.
        delay = {"reshardingDelayBeforeRemainingOperationTimeQueryMillis": 0}
        admin = self.connect(self.config_server.uri(login=self.login)).admin
        admin.command("setParameter", check=False, **delay)

    def _launch(self, program, name, options):
        return super()._launch(program, name, [*options, *self._key])

    def _first_client(self, server):
        self.login = ("root", secrets.token_hex(8))
        with super()._first_client(server) as client:
            self._create_root(client)
        return self.connect(self.uri())


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    key_file = tmp_path_factory.mktemp("cluster") / "keyfile"
    key_file.touch(mode=0o600)
    key_file.write_text(secrets.token_hex(32))
    with SecuredCluster(key_file) as cluster:
        yield cluster


def uri_for(cluster, role, database):
    granted = privileges(role, database) + privileges("leafcutterSharded")
    return cluster.uri(login=create_user(cluster, granted))


def reshard(cluster, collection):
    cluster.client.admin.command(
        "reshardCollection", collection.full_name, key={"n": 1}, numInitialChunks=1
    )


@pytest.fixture
def outward(outward, deployment):
    outward.environment["SOURCE_URI"] = uri_for(deployment, "leafcutterSource", outward.db.name)
    return outward


@pytest.fixture
def inward(inward, deployment):
    inward.sink.uri = uri_for(deployment, "leafcutterTarget", inward.sink.database.name)
    inward.set_up()
    return inward


def test_sharded_source_is_mirrored_across_a_migration_and_a_crash(deployment, outward):
    users = outward.db.users
    deployment.shard_collection(users.full_name, "_id", split_at=[250])
    writer = RandomWriter([users], seed=1, window=500, tolerate_errors=True)
    writer.populate(500)
    outward.set_up({"users": RULES})

    with writer:
        worker = outward.start()
        deployment.move_chunk(users.full_name, {"_id": 250}, deployment.shards[0])
        worker.kill()
        outward.start()

    outward.wait_until_equal("users")
    outward.command("verify").expect(0)
    assert not outward.leaks(SECRET)


def test_lookups_behind_a_backlog_do_not_chase_the_shards_clocks(deployment, outward):
    users = outward.db.users
    deployment.shard_collection(users.full_name, "_id", split_at=[0])
    keys = [n * (-1) ** n for n in range(200)]
    fill(users, keys)
    outward.run_once()
    with deployment.client.start_session() as session:
        # One by one, so that each lookup is for both shards.
        for key in keys:
            users.update_one({"_id": key}, {"$set": {"seen": True}}, session=session)
        written_by = session.operation_time
    outward.set_up(source={"batch": 4})

    with Proxy(deployment.mongos) as proxy:
        outward.environment["SOURCE_URI"] = deployment.direct_uri(proxy.address)
        commands = proxy.record()
        outward.run_once()

    outward.assert_equal("users")
    times = [
        each["readConcern"]["afterClusterTime"] for each in commands if "collectionUUID" in each
    ]
    assert len(times) >= 50
    # Each of these may make a shard write, and its lookup wait for that.
    later = {each for each in times if each > written_by}
    assert len(later) <= 10 + 2 * len({each.time for each in later})


def test_document_whose_shard_key_changes_stays_in_the_copy(deployment, outward):
    users = outward.db.users
    deployment.shard_collection(users.full_name, "region", split_at=[10])
    fill(users, region=0)
    outward.start()
    outward.wait_until_equal("users")

    # To the other shard, within that one, and back.
    for old, new in [(0, 10), (10, 11), (11, 1)]:
        for key in range(10):
            users.update_one({"_id": key, "region": old}, {"$set": {"region": new}})
        outward.wait_until_equal("users")

    assert outward.worker.terminate() == 0
    outward.run_once()
    outward.assert_equal("users")


def test_excluded_shard_key_is_in_no_sink_state_or_log(deployment, outward):
    users = outward.db.users
    deployment.shard_collection(users.full_name, "passport", split_at=[f"{SECRET}-5"])
    users.insert_many({"_id": n, "passport": f"{SECRET}-{n}"} for n in range(10))
    outward.set_up({"users": {"exclude": ["passport"]}})
    outward.start()
    outward.wait_until_equal("users")
    outward.sink.refuse_bad_documents("users")

    users.insert_one({"_id": 10, "passport": f"{SECRET}-10", "bad": True})
    outward.worker.wait_for_log("parked")
    assert outward.command("rejects", "list", "--json").json()
    users.delete_one({"_id": 10})
    users.update_many({}, {"$set": {"seen": True}})
    users.update_one({"_id": 1, "passport": f"{SECRET}-1"}, {"$set": {"passport": f"{SECRET}-8"}})
    users.insert_one({"_id": 11, "passport": f"{SECRET}-11"})
    outward.wait_until_equal("users")
    outward.worker.kill()

    assert not outward.leaks(SECRET)
    users.delete_one({"_id": 2})
    outward.run_once()
    outward.assert_equal("users")
    assert not outward.leaks(SECRET)


def test_a_log_follows_a_move_between_shards_and_hides_an_excluded_shard_key(deployment, tmp_path):
    db = deployment.client[f"db{secrets.token_hex(4)}"]
    low, lower, high = (f"{SECRET}-{n}" for n in (2, 1, 9))
    deployment.shard_collection(db.users.full_name, "passport", split_at=[f"{SECRET}-5"])
    deployment.shard_collection(db.orders.full_name, "region")
    db.users.insert_one({"_id": 1, "passport": low})
    with LogFile(tmp_path, uri_for(deployment, "leafcutterSource", db.name), db) as log:
        log.set_up({"users": {"exclude": ["passport"]}, "orders": {}})
        log.catch_up()

        db.orders.insert_one({"_id": 1, "region": "north"})
        db.users.update_one({"_id": 1, "passport": low}, {"$set": {"passport": lower}})
        order, update = log.catch_up()
        assert order["documentKey"] == {"region": "north", "_id": 1}
        assert (update["documentKey"], update["fullDocument"]) == ({"_id": 1}, {"_id": 1})

        # Both ways, since the two shards' events come in either order.
        for old, new in [(lower, high), (high, low)]:
            db.users.update_one({"_id": 1, "passport": old}, {"$set": {"passport": new}})
            events = log.catch_up()
            assert sorted(outline(events)) == [("delete", 1), ("insert", 1), ("replace", 1)]
            assert events[-1]["fullDocument"] == {"_id": 1}

        db.users.delete_one({"_id": 1})
        assert outline(log.catch_up()) == [("delete", 1)]
        assert_ids_differ_and_stamps_rise(log.messages())
        assert log.leaks(SECRET) == []


def test_resharded_source_is_followed_under_the_same_rules(deployment, outward):
    users = outward.db.users
    deployment.shard_collection(users.full_name, "_id", split_at=[100])
    fill(users, range(200), password=SECRET)
    outward.set_up({"*": {}, "users": {"exclude": ["password"]}})
    outward.start()
    outward.wait_until_equal("users")

    reshard(deployment, users)
    users.delete_many({"_id": {"$lt": 10}})
    users.update_many({}, {"$set": {"seen": True}})
    fill(users, [200], password=SECRET)

    outward.wait_until_equal("users")
    outward.command("verify").expect(0)
    assert not outward.leaks(SECRET)


def test_exclusions_outlast_a_rename_and_a_resharding_while_stopped(deployment, outward, make_sink):
    db = outward.db
    deployment.shard_collection(db.users.full_name, "_id")
    fill(db.users, range(200), password=SECRET)
    outward.set_up({"*": {}, "users": {"exclude": ["password"]}})
    outward.run_once()

    db.users.rename("people")
    reshard(deployment, db.people)

    # Also in a sink that is added now, while those that knew the old name tell it nothing.
    outward.command("pause").expect(0)
    added = make_sink("sqlite")
    outward.add_sink("added", added)
    outward.set_up({"*": {}, "users": {"exclude": ["password"]}})
    outward.run_once()
    assert set(added.documents("people")) == set(range(200))
    assert not outward.leaks(SECRET)

    outward.command("resume").expect(0)
    fill(db.people, [200], password=SECRET)
    outward.run_once()
    assert set(outward.sink.documents("people")) == set(range(201))
    assert not outward.leaks(SECRET)


def test_sharded_collection_that_is_renamed_dropped_and_made_again_is_followed(deployment, outward):
    db = outward.db
    deployment.shard_collection(db.users.full_name, "_id", split_at=[5])
    fill(db.users)
    outward.start()
    outward.wait_until_equal("users")

    db.users.rename("people")
    outward.wait_until_equal("users", "people")
    db.people.drop()
    fill(db.people, [20])
    outward.wait_until_equal("users", "people")


def test_sharded_cluster_serves_as_a_target(inward):
    writer = RandomWriter([inward.db.users], seed=1)
    writer.populate(500)
    inward.set_up({"users": RULES})

    with writer:
        inward.start().kill()
        inward.start()
    writer.write(100)

    inward.wait_until_equal("users")
    inward.command("verify").expect(0)


@pytest.mark.parametrize("when", ["before the first run", "while running"])
def test_target_that_the_user_has_sharded_holds_each_document_once(deployment, inward, when):
    users, target = inward.db.users, inward.sink.database.users
    fill(users, range(100))
    if when == "while running":
        inward.start()
        inward.wait_until_equal("users")
    deployment.shard_collection(target.full_name, "n", split_at=[50])
    if when == "before the first run":
        inward.start()
    inward.wait_until_equal("users")

    users.update_many({}, [{"$set": {"n": {"$subtract": [99, "$n"]}}}])
    users.update_one({"_id": 20}, {"$unset": {"n": ""}})
    users.delete_many({"_id": {"$lt": 10}})
    inward.wait_until_equal("users")

    deployment.move_chunk(target.full_name, {"n": 50}, deployment.shards[0])
    users.update_many({}, {"$set": {"seen": True}})
    inward.wait_until_equal("users")
    assert target.count_documents({}) == 90
    target.delete_one({"_id": 30})
    target.insert_one({"_id": 500, "n": 70})
    inward.command("verify").expect(3)
    inward.command("verify", "--repair").expect(0)
    inward.assert_equal("users")


def test_missing_privilege_to_read_the_cluster_id_is_named(deployment, outward):
    login = create_user(deployment, privileges("leafcutterSource", outward.db.name))
    outward.environment["SOURCE_URI"] = deployment.uri(login=login)
    assert "find on config.version" in outward.command("run").expect(1).stderr
