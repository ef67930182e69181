"""Passwords, ACL users and TLS, and the servers that are refused."""

import re
from pathlib import Path

import pytest

from harness.certificates import Certificates
from harness.ports import address_of, reserve_port
from harness.redis_server import RedisServer
from support.copying import fill
from support.kinds.redis_cache import RedisSink

PASSWORD = "PLANTED p@ss/w%rd:?#"
MANUAL = (Path(__file__).parents[2] / "docs" / "redis.md").read_text()
both_modes = pytest.mark.parametrize("mode", ["set", "invalidate"])


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    return Certificates(tmp_path_factory.mktemp("certificates"))


@pytest.fixture(scope="module")
def server(tmp_path_factory, certificates):
    folder = tmp_path_factory.mktemp("redis")
    with RedisServer(folder, durable=False, password=PASSWORD, certificates=certificates) as secure:
        yield secure


@pytest.fixture
def sink(server):
    own = RedisSink(server, 3)
    yield own
    own.close()


@pytest.fixture
def connect(mirror, db, sink, certificates):
    """Sets the sink up with all that lets it in, but for what is given."""
    fill(db.users)
    trust = {"ca_file": str(certificates.ca_file), "cert_file": str(certificates.client_file)}

    def set_up(login=None, address="", **settings):
        sink.url = sink.server.url(sink.database, login, address)
        mirror.set_up(sink={"tls": trust} | settings)

    return set_up


def documented_user(server, name):
    rules = re.search(rf"ACL SETUSER {name} on >\S+ (.*?)\n(?!  )", MANUAL, re.DOTALL)[1]
    return server.add_user(name, PASSWORD, rules.replace("~shop.", "~users:"))


def test_a_password_and_mutual_tls_let_a_large_document_through(mirror, db, connect):
    db.users.insert_one({"_id": 10, "pad": "x" * 9_000_000})
    connect()
    mirror.run_once()
    mirror.assert_equal("users")
    mirror.command("verify").expect(0)
    assert mirror.leaks("PLANTED") == []


@pytest.mark.parametrize("ttl", [{}, {"ttl": "1h"}], ids=["lasting", "expiring"])
def test_the_documented_user_may_do_all_that_set_needs(mirror, db, sink, server, connect, ttl):
    sink.client.acl_log_reset()
    connect(documented_user(server, "leafcutter"), **ttl, deletes="soft")
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    mirror.command("resync").expect(0)
    mirror.command("verify").expect(0)
    mirror.assert_equal("users")
    assert sink.client.execute_command("ACL", "LOG") == []


def test_the_documented_user_may_invalidate(mirror, db, sink, server, connect):
    sink.client.set("users:1", "stale")
    connect(documented_user(server, "invalidator"), mode="invalidate")
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    mirror.run_once()
    assert sink.client.keys("*") == []


def test_a_user_without_info_and_scripts_is_served(mirror, db, sink, server, connect):
    connect(server.add_user("plain", PASSWORD, "~* +@all -@dangerous -@scripting"))
    mirror.run_once()
    sink.put("users", {"_id": 99})
    assert "retrying" not in mirror.command("resync").expect(0).stderr
    mirror.assert_equal("users")


def test_a_forbidden_command_is_named_and_no_value_is(mirror, db, server, connect):
    db.users.update_many({}, {"$set": {"note": "PLANTED"}})
    connect(server.add_user("weak", PASSWORD, "~* +@all -mset"))
    assert "NOPERM: mset" in mirror.command("run").expect(1).stderr
    assert mirror.leaks("PLANTED") == []


@both_modes
def test_a_wrong_password_stops_the_run_and_is_not_shown(mirror, connect, mode):
    connect(("", "PLANTED-wrong"), mode=mode)
    assert "refused the login" in mirror.command("run", "--once").expect(1).stderr
    assert mirror.leaks("PLANTED") == []


def test_a_closed_port_is_retried_and_the_password_is_not_shown(mirror, connect):
    with reserve_port() as closed:
        connect(address=address_of(closed))
        mirror.spawn("run").wait_for_log(f"cannot connect to Redis at {address_of(closed)}")
    assert mirror.leaks("PLANTED") == []


def test_a_certificate_from_an_unknown_authority_is_refused(mirror, connect, certificates):
    connect(tls={"cert_file": str(certificates.client_file)})
    assert "not trusted" in mirror.command("run").expect(1).stderr


def test_a_certificate_for_another_host_is_refused(mirror, connect, certificates, tmp_path):
    other = str(certificates.issue("other", "/CN=other.test", "DNS:other.test"))
    options = ["--tls-cert-file", other, "--tls-key-file", other]
    with RedisServer(tmp_path / "redis", certificates=certificates, options=options) as misnamed:
        connect(address=misnamed.address)
        assert "for another host" in mirror.command("run").expect(1).stderr


@both_modes
def test_redis_cluster_is_refused_by_name(mirror, tmp_path, mode):
    with reserve_port() as bus:
        options = ["--cluster-enabled", "yes", "--cluster-port", str(bus.getsockname()[1])]
        with RedisServer(tmp_path / "redis", options=options) as node:
            mirror.set_up(sink={"url": node.url(), "mode": mode})
            assert "Redis Cluster" in mirror.command("run").expect(1).stderr
