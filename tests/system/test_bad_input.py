"""Each mistake gets a message that says what to do, and that quotes no password."""

import textwrap

import pytest

from harness.ports import address_of, reserve_port
from harness.replica_set import ReplicaSet
from harness.server import mongodb_uri

PASSWORD = "the-password-itself"

GOOD_FILE = textwrap.dedent("""\
    source:
      uri: ${SOURCE_URI}
    collections:
      shop.users:
        exclude: [password]
    sinks:
      copy:
        type: sqlite
        path: copy.db
    """)

MISTAKES = {
    "unknown key": ("exclude:", "exlude:", 5, 'did you mean "exclude"?'),
    "unknown sink": ("type: sqlite", "type: sqlight", 8, "sqlite"),
    "wrong type": ("[password]", "{password: 1}", 5, "list"),
    "unset variable": ("SOURCE_URI", "UNSET_URI", 2, "UNSET_URI"),
    "excluded _id": ("[password]", "[_id]", 5, "_id"),
    "hash without a key": ("exclude:", "hash:", 5, "hash_key"),
    "ambiguous date": ("exclude: [password]", "where: {day: 2026-01-31}", 5, "$date"),
    "missing key": ("    path: copy.db\n", "", 7, "path"),
    "not YAML": ("  copy:", "\tcopy: ]", 7, "YAML"),
}


@pytest.fixture(scope="module")
def guarded_server():
    with ReplicaSet(auth=True) as server:
        yield server


@pytest.fixture
def closed_address():
    with reserve_port() as reservation:
        yield address_of(reservation)


@pytest.mark.parametrize(("right", "wrong", "line", "remedy"), MISTAKES.values(), ids=MISTAKES)
def test_a_wrong_file_gives_its_line_and_a_remedy(
    leafcutter, closed_address, right, wrong, line, remedy
):
    leafcutter.environment["SOURCE_URI"] = mongodb_uri(closed_address)
    leafcutter.configure(GOOD_FILE.replace(right, wrong))
    refusal = leafcutter.command("run").expect(2)
    assert f"leafcutter.yaml:{line}: " in refusal.stderr
    assert remedy in refusal.stderr
    assert refusal.stdout == ""
    assert not list(leafcutter.folder.glob("*.db*"))


def test_a_missing_file_is_named(leafcutter):
    assert "leafcutter.yaml" in leafcutter.command("run").expect(2).stderr


def test_an_unknown_option_is_named(leafcutter):
    assert "--twice" in leafcutter.command("run", "--twice").expect(2).stderr


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize(
    "rules",
    [{"where": {"age": {"$greater": 1}}}, {"pipeline": [{"$set": {"a": {"$summ": 1}}}]}],
    ids=["where", "pipeline"],
)
def test_a_query_that_the_server_refuses_is_a_wrong_file(mirror, db, rules):
    db.users.insert_one({"_id": 1})
    mirror.set_up({"users": rules})
    refusal = mirror.command("run").expect(2).stderr
    assert "leafcutter.yaml:5: " in refusal
    assert "is not valid" in refusal


@pytest.mark.sinks("sqlite")
def test_a_standalone_source_is_told_to_become_a_replica_set(mirror, standalone_server):
    mirror.environment["SOURCE_URI"] = standalone_server.uri()
    assert "--replSet" in mirror.command("run").expect(1).stderr


@pytest.mark.sinks("sqlite")
@pytest.mark.source("guarded_server")
class TestLogins:
    @staticmethod
    def log_in(source, name, actions, database):
        privilege = {"resource": {"db": database, "collection": ""}, "actions": actions}
        source.client.admin.command("createRole", name, privileges=[privilege], roles=[])
        source.client.admin.command("createUser", name, pwd=PASSWORD, roles=[name])
        return source.uri(login=(name, PASSWORD))

    def test_reading_one_database_is_privilege_enough(self, mirror, db, source):
        source.client.admin.command(
            "createUser", db.name, pwd=PASSWORD, roles=[{"role": "read", "db": db.name}]
        )
        mirror.environment["SOURCE_URI"] = source.uri(login=(db.name, PASSWORD))
        db.users.insert_one({"_id": 1})
        mirror.run_once()
        mirror.assert_equal("users")
        assert mirror.leaks(PASSWORD) == []

    @pytest.mark.parametrize("missing", ["changeStream", "find", "listCollections"])
    def test_a_privilege_missing_on_the_source_is_named(self, mirror, db, source, missing):
        actions = sorted({"changeStream", "find", "listCollections", "listIndexes"} - {missing})
        mirror.environment["SOURCE_URI"] = self.log_in(source, db.name, actions, db.name)
        db.users.insert_one({"_id": 1})
        advice = mirror.command("run").expect(1).stderr.partition("with the privilege")[2]
        assert missing in advice
        assert db.name in advice

    def test_a_privilege_missing_on_the_target_is_named(self, mirror, db, source):
        target = f"{db.name}_copy"
        uri = self.log_in(source, db.name, ["find", "listCollections"], target)
        db.users.insert_one({"_id": 1})
        use_mongodb_sink(mirror, uri, f"{target}.{{collection}}")
        refusal = mirror.command("run").expect(1).stderr
        assert "sink copy" in refusal
        assert target in refusal.partition("with the privilege")[2]

    @pytest.mark.parametrize("side", ["source", "sink"])
    def test_a_refused_login_says_what_to_check(self, mirror, source, side):
        use_uri(mirror, side, source.uri(login=("root", PASSWORD)))
        refusal = mirror.command("run").expect(1).stderr
        assert side in refusal
        assert "refused the login" in refusal
        assert "authSource" in refusal
        assert mirror.leaks(PASSWORD) == []


def use_mongodb_sink(mirror, uri, target):
    mirror.set_up(sinks={"copy": {"type": "mongodb", "uri": uri, "target": target}})


def use_uri(mirror, side, uri):
    if side == "source":
        mirror.environment["SOURCE_URI"] = uri
    else:
        use_mongodb_sink(mirror, uri, "unreached.{collection}")


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("side", ["source", "sink"])
def test_a_closed_port_is_retried_without_quoting_the_password(mirror, closed_address, side):
    uri = mongodb_uri(closed_address, login=("ada", PASSWORD), serverSelectionTimeoutMS=200)
    use_uri(mirror, side, uri)
    worker = mirror.spawn("run")
    worker.wait_for_log("retrying")
    assert closed_address in worker.log
    assert worker.terminate() == 0
    assert mirror.leaks(PASSWORD) == []


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("side", ["source", "sink"])
@pytest.mark.parametrize(
    "form",
    [
        "mongodb://ada:{}%zz@{}/",
        "mongodb://ada:{}@{}/?tls=perhaps",
        "mongo://ada:{}@{}/",
        "mongodb://ada:x@{}@{}/",
        "mongodb://localhost:1/{}@{}",
    ],
    ids=["escape", "option", "scheme", "at-sign", "slash"],
)
def test_a_malformed_uri_is_refused_without_quoting_it(mirror, closed_address, side, form):
    use_uri(mirror, side, form.format(PASSWORD, closed_address))
    assert "leafcutter.yaml:" in mirror.command("run").expect(2).stderr
    assert mirror.leaks(PASSWORD) == []
