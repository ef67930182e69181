"""The roles in docs/deployment.md are enough, and have nothing to spare."""

import re

import pytest
from pymongo.collation import Collation

from harness.replica_set import ReplicaSet
from support.copying import fill
from support.documented_roles import create_user, privileges

SOURCE, TARGET = "leafcutterSource", "leafcutterTarget"
ACTIONS = [(role, action) for role in (SOURCE, TARGET) for action in privileges(role)[0]["actions"]]


@pytest.fixture(scope="module")
def deployment():
    with ReplicaSet(auth=True) as replica_set:
        yield replica_set


@pytest.fixture
def restricted(request, deployment):
    """Gives a pipeline that logs in with one of the roles."""

    def logging_in(role, without=""):
        mirror = request.getfixturevalue("outward" if role == SOURCE else "inward")
        database = mirror.db if role == SOURCE else mirror.sink.database
        uri = deployment.uri(
            login=create_user(deployment, privileges(role, database.name, without))
        )
        if role == SOURCE:
            mirror.environment["SOURCE_URI"] = uri
        else:
            mirror.sink.uri = uri
            mirror.set_up()
        return mirror

    return logging_in


def life_of_a_collection(db):
    """Pauses after each stage, for a run."""
    db.create_collection("users", collation=Collation("en", strength=2)).create_index("n")
    fill(db.users)
    yield
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
    db.users.delete_one({"_id": 2})
    yield
    db.users.drop()
    db.users.insert_many([{"_id": "a"}, {"_id": "A"}])
    yield


@pytest.mark.parametrize("role", [SOURCE, TARGET])
def test_documented_role_is_enough_for_every_command(restricted, role):
    mirror = restricted(role)
    for _ in life_of_a_collection(mirror.db):
        mirror.run_once()
        mirror.assert_equal("users")

    mirror.sink.put("users", {"_id": 99})
    mirror.command("verify").expect(3)
    mirror.command("verify", "--repair").expect(0)
    mirror.command("resync").expect(0)
    mirror.command("rejects", "retry").expect(0)
    mirror.delete_state()
    mirror.run_once()

    mirror.assert_equal("users")
    assert "not authorized" not in mirror.logs


@pytest.mark.parametrize(("role", "action"), ACTIONS)
def test_each_documented_privilege_is_needed_and_named_when_missing(restricted, role, action):
    mirror = restricted(role, without=action)

    runs = (mirror.command("run", "--once") for _ in life_of_a_collection(mirror.db))
    failed = next((outcome for outcome in runs if outcome.status != 0), None)

    assert failed
    assert re.search(rf"the privilege [\w ]*\b{action}\b", failed.expect(1).stderr)


def test_several_databases_need_the_source_role_on_all(deployment, outward):
    fill(outward.db.users)
    config = outward.config_path.read_text()
    outward.configure(config.replace(f"{outward.db.name}.*", f"{outward.db.name}*.*"))

    login = create_user(deployment, privileges(SOURCE, outward.db.name))
    outward.environment["SOURCE_URI"] = deployment.uri(login=login)
    assert "on all databases" in outward.command("run", "--once").expect(1).stderr

    login = create_user(deployment, privileges(SOURCE, database=""))
    outward.environment["SOURCE_URI"] = deployment.uri(login=login)
    outward.run_once()
    outward.assert_equal("users")
