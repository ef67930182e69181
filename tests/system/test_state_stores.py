"""State in MongoDB and in Redis."""

import json
import os
import re
import subprocess
from pathlib import Path

import bson
import pytest

from harness.certificates import Certificates
from harness.leafcutter import STARTED
from harness.ports import address_of, reserve_port
from harness.proxy import Proxy
from harness.redis_server import RedisServer
from harness.replica_set import ReplicaSet
from support.copying import fill
from support.documented_roles import create_user
from support.mirror import Mirror
from support.states import RETRYING, MongoState, keep_state

PAGE = (Path(__file__).parents[2] / "docs" / "state.md").read_text()
PASSWORD = "PLANTED-PASSWORD"


@pytest.fixture
def sink(make_sink):
    # It keeps no checkpoint of its own, so all rests on the store.
    return make_sink("mongodb")


@pytest.fixture
def copied(mirror, db, state):
    keep_state(mirror, state.url)
    fill(db.users)
    mirror.run_once()


def check_contract(url, tests):
    command = [os.environ["STORE_TESTS"], "--gtest_brief=1", f"--gtest_filter={tests}"]
    environment = os.environ | {"STATE_URL": url}
    outcome = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert outcome.returncode == 0, outcome.stdout[-6000:] + outcome.stderr[-2000:]
    assert re.search(r"PASSED.* [1-9]\d* test", outcome.stdout)


def test_store_keeps_the_contract(state):
    check_contract(state.url, "OnServer/*:ServerStore.*")


def test_server_filters_ids_of_every_type_as_a_partition_needs(source):
    check_contract(source.uri(), "PartitionFilter.*")


def test_commands_reach_a_running_process_and_run_once_is_refused(mirror, db, sink, state, copied):
    sink.refuse_bad_documents("users")
    fill(db.users, [10], bad=True)
    worker = mirror.start()
    second = mirror.spawn("run", "--once")

    worker.wait_for_log("parked 1 document")
    assert [each["id"] for each in mirror.command("rejects", "list", "--json").json()] == [10]
    sink.accept_all_documents("users")
    mirror.command("rejects", "retry").expect(0)
    mirror.assert_equal("users")
    sink.remove("users", 1)
    mirror.command("resync").expect(0)
    worker.wait_for_log("it was asked for")
    mirror.wait_until_equal("users")

    assert second.wait() == 1
    assert "already running" in second.log
    assert worker.terminate() == 0
    assert "lease" not in mirror.run_once().stderr
    assert not mirror.state_path.exists()


def test_restart_after_kill_in_mid_transaction_resumes(mirror, db, target_server):
    state = MongoState(target_server)
    fill(db.users)
    with Proxy(target_server.primary()) as proxy:
        keep_state(mirror, target_server.direct_uri(proxy.address, state.database))
        worker = mirror.start()
        worker.wait_for_log("copied")
        proxy.capture(lambda command: "commitTransaction" in command).wait()
        worker.kill()
        db.users.delete_one({"_id": 1})

        # The server alone would end that transaction only after a minute.
        log = mirror.run_once().stderr

    assert "resync" not in log
    assert "busy" not in log
    mirror.assert_equal("users")


def test_names_share_a_store(mirror, db, source, make_sink, tmp_path, state, copied):
    mirror.start()
    with Mirror(tmp_path / "other", source.uri(), db, make_sink("mongodb")) as other:
        keep_state(other, state.url, name=f"{db.name} 2")
        other.run_once()
        other.assert_equal("users")
        state.clear(db.name)
        assert "resync" not in other.run_once().stderr


def test_store_that_is_down_is_waited_for(mirror, db, state):
    with state.interruptible() as (url, outage):
        keep_state(mirror, url)
        fill(db.users)
        with outage():
            worker = mirror.worker = mirror.spawn("run")
            worker.wait_for_log(RETRYING)
        worker.wait_for_log(STARTED)
        mirror.wait_until_equal("users")
        with outage():
            db.users.delete_one({"_id": 1})
            worker.wait_for_log(RETRYING, count=worker.log.count(RETRYING) + 1)
        db.users.delete_one({"_id": 2})

        mirror.wait_until_equal("users")
        mirror.command("verify").expect(0)
        assert worker.terminate() == 0


def test_newer_format_is_refused_and_left_alone(mirror, db, state, copied):
    state.put(db.name, "head", bson.encode({"format": 2}))
    before = state.entries(db.name)

    for command in (["run"], ["rejects", "list"], ["resync"]):
        assert "has format 2" in mirror.command(*command).expect(1).stderr
    assert state.entries(db.name) == before


@pytest.mark.parametrize("lost", ["head", "checkpoint/"])
def test_half_missing_state_stops_the_run_and_its_advice_works(mirror, db, state, copied, lost):
    for key in state.entries(db.name):
        if key.startswith(lost):
            state.remove(db.name, key)
    db.users.delete_one({"_id": 1})
    keep_state(mirror, state.url, source={"start": "now"})

    assert "a part of it is missing" in mirror.command("run").expect(1).stderr
    state.clear(db.name)
    assert "would skip changes" in mirror.command("run").expect(2).stderr
    keep_state(mirror, state.url)
    mirror.run_once()
    mirror.assert_equal("users")


def test_redis_that_returns_to_a_snapshot_stops_the_run_and_loses_no_reject(
    mirror, db, sink, tmp_path_factory
):
    with RedisServer(tmp_path_factory.mktemp("redis"), durable=False) as server:
        keep_state(mirror, server.url())
        fill(db.users)
        assert "may lose the latest state" in mirror.run_once().stderr
        server.client().save()
        sink.refuse_bad_documents("users")
        fill(db.users, [10], bad=True)
        worker = mirror.start()
        worker.wait_for_log("parked 1 document")

        server.restart()

        assert worker.wait() == 1
        assert "gone back in time" in worker.log
        db.users.delete_one({"_id": 1})
        mirror.command("run", "--once").expect(3)
        sink.accept_all_documents("users")
        mirror.command("rejects", "retry").expect(0)
        mirror.assert_equal("users")


def test_state_on_the_source_is_not_mirrored_and_does_not_feed_itself(leafcutter, tmp_path):
    with ReplicaSet(auth=True) as source:
        role = json.loads(re.findall(r"```json\n(.*?)```", PAGE, re.DOTALL)[0])
        url = source.uri(login=create_user(source, role["privileges"]))
        copy = {"type": "sqlite", "path": "copy.db", "target": "{db}_{collection}"}
        file = {"source": {"uri": source.uri()}, "collections": ["*.*"], "sinks": {"copy": copy}}
        fill(source.client.shop.users)
        with Proxy(source.primary()) as proxy:
            leafcutter.configure(
                file | {"source": {"uri": source.direct_uri(proxy.address)}, "state": url}
            )
            commands = proxy.record()
            worker = leafcutter.start()
            worker.wait_for_log("copied")
            assert worker.terminate() == 0
        opening = next(each for each in commands if each.get("aggregate") == 1)

        # Were the server to send them, each save would move the position and cause the next.
        stages = opening["pipeline"][1:]
        with source.client.watch(stages) as stream:
            leafcutter.configure(file | {"state": url})
            leafcutter.run_once()
            fill(source.client.shop.users, [10])
            assert next(stream)["ns"]["coll"] == "users"
        assert source.client.leafcutter["_leafcutter_state"].count_documents({}) > 0
        assert "_leafcutter_state" not in leafcutter.logs
        assert b"_leafcutter_state" not in (tmp_path / "copy.db").read_bytes()

        leafcutter.configure(file | {"state": source.uri(login=("root", PASSWORD))})
        assert "refused the login" in leafcutter.command("run").expect(1).stderr
        assert PASSWORD not in leafcutter.logs


def test_redis_user_with_the_documented_rules_keeps_state_on_disk_over_tls(
    mirror, db, tmp_path_factory
):
    folder = tmp_path_factory.mktemp("redis")
    certificates = Certificates(folder / "certificates")
    options = ("--appendfsync", "everysec", "--tls-auth-clients", "no")
    with RedisServer(folder, certificates=certificates, options=options) as server:
        rules = re.findall(r"ACL SETUSER leafcutter on >PASSWORD (.*)", PAGE)[0]
        login = server.add_user("leafcutter", PASSWORD, rules)
        keep_state(mirror, server.url(login=login, ca_file=certificates.ca_file))
        fill(db.users)

        assert "may lose" not in mirror.run_once().stderr

        mirror.assert_equal("users")
        assert "cmdstat_waitaof" in server.client().info("commandstats")
        keep_state(mirror, server.url(login=("nobody", PASSWORD), ca_file=certificates.ca_file))
        assert "refused the login" in mirror.command("run").expect(1).stderr
        assert not mirror.leaks(PASSWORD)


@pytest.mark.parametrize("scheme", ["mongodb", "redis"])
def test_password_is_in_no_message_about_a_closed_port_or_a_bad_url(mirror, scheme):
    with reserve_port() as closed:
        quickly = "?serverSelectionTimeoutMS=100" if scheme == "mongodb" else ""
        keep_state(mirror, f"{scheme}://me:{PASSWORD}@{address_of(closed)}/1{quickly}")
        worker = mirror.spawn("run")
        worker.wait_for_log(RETRYING)
        worker.terminate()

        keep_state(mirror, f"{scheme}://me:{PASSWORD}@{address_of(closed)}/1?connectTimeoutMS=x")
        assert "leafcutter.yaml:" in mirror.command("run", timeout=30).expect(2).stderr
    assert not mirror.leaks(PASSWORD)


def test_mongodb_without_transactions_is_refused(mirror, standalone_server, target_server):
    keep_state(mirror, standalone_server.uri())
    assert "standalone server" in mirror.command("run").expect(1).stderr
    keep_state(mirror, target_server.uri("admin"))
    assert "authSource=admin" in mirror.command("run").expect(2).stderr


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (("--maxmemory-policy", "allkeys-lru"), "may evict any key"),
        (("--cluster-enabled", "yes", "--cluster-port", "{port}"), "Redis Cluster"),
    ],
    ids=["evicting", "cluster"],
)
def test_redis_that_could_drop_the_state_is_refused(mirror, tmp_path_factory, options, reason):
    with reserve_port() as bus:
        options = [each.format(port=bus.getsockname()[1]) for each in options]
        with RedisServer(tmp_path_factory.mktemp("redis"), options=options) as server:
            keep_state(mirror, server.url())
            assert reason in mirror.command("run").expect(1).stderr
            assert server.client().dbsize() == 0
