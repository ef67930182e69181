"""What the source sees of Leafcutter, and what happens when it fails."""

from contextlib import contextmanager

import pytest

from harness.traffic import RULES, RandomWriter
from harness.waiting import wait_for
from support.commands import looks_up, opens_stream, verb

pytestmark = pytest.mark.sinks("sqlite")

READS = {"aggregate", "count", "find", "getMore", "killCursors"}
READS |= {"listCollections", "listDatabases", "listIndexes"}
# The handshake, in its old form, has no name here.
CONNECTING = {"", "hello", "isMaster", "ismaster", "ping", "endSessions"}


@pytest.fixture
def busy_commands(mirror, db, make_sink, source_proxy):
    """All that the source is sent while three sinks mirror five collections."""
    commands = source_proxy.record()
    names = [f"events_{n}" for n in range(4)]
    writer = RandomWriter([db.users, *(db[name] for name in names)], seed=11)
    writer.populate(20)
    db.users.create_index("status")
    more = {kind: make_sink(kind).settings() for kind in ("mongodb", "standalone")}
    mirror.set_up({"users": RULES, "events_*": {"where": {"status": "paid"}}}, more_sinks=more)
    worker = mirror.start()
    writer.write(100)
    db.events_new.insert_one({"status": "paid"})
    mirror.wait_until_equal("users", "events_new", *names)
    assert worker.terminate() == 0
    return commands


def test_one_stream_serves_all_collections_and_sinks(busy_commands):
    assert len(list(filter(opens_stream, busy_commands))) == 1


def test_the_source_is_only_read(busy_commands):
    assert set(map(verb, busy_commands)) - CONNECTING <= READS
    stages = {
        name for each in busy_commands for stage in each.get("pipeline", []) for name in stage
    }
    assert not stages & {"$out", "$merge"}


def test_one_stream_serves_several_databases(mirror, db, source, source_proxy, sink):
    other = source.client[f"{db.name}_2"]
    commands = source_proxy.record()
    mirror.configure(
        {
            "source": {"uri": "${SOURCE_URI}"},
            "collections": [f"{db.name}*.users"],
            "sinks": {"copy": sink.settings("{db}")},
        }
    )
    mirror.start()
    for database in (db, other):
        database.users.insert_one({"_id": database.name})
        wait_for(lambda name=database.name: name in sink.documents(name), "the user")
    assert len(list(filter(opens_stream, commands))) == 1


def test_updates_are_looked_up_together_and_once_for_each_key(mirror, db, source_proxy):
    db.users.insert_many({"_id": n, "visits": 0} for n in range(50))
    mirror.run_once()
    for _ in range(4):
        db.users.update_many({}, {"$inc": {"visits": 1}})
    commands = source_proxy.record()
    mirror.run_once()
    mirror.assert_equal("users")
    lookups = [each["filter"]["_id"]["$in"] for each in commands if looks_up(each)]
    assert 1 <= len(lookups) <= 4
    assert all(len(keys) == len(set(keys)) for keys in lookups)
    assert "updateLookup" not in str(commands)


def test_run_once_does_not_wait_for_an_idle_source_to_write(mirror, db, source):
    admin = source.client.admin
    admin.command("setParameter", writePeriodicNoops=False)
    try:
        for key in (1, 2):
            db.users.insert_one({"_id": key})
            mirror.run_once(timeout=30)
            mirror.assert_equal("users")
        mirror.run_once(timeout=30)
    finally:
        admin.command("setParameter", writePeriodicNoops=True)


def test_source_batch_limits_the_events_asked_for(mirror, db, source_proxy):
    commands = source_proxy.record()
    mirror.set_up(source={"batch": 7})
    mirror.start()
    db.users.insert_many({"_id": n} for n in range(100))
    mirror.wait_until_equal("users")
    assert max(each["batchSize"] for each in commands if "getMore" in each) == 7


@pytest.mark.parametrize(
    ("host", "options", "is_compressed"),
    [
        ("127.0.0.1", {}, False),
        # The same address, in a short form that Leafcutter does not know for loopback.
        ("127.1", {}, True),
        ("127.1", {"compressors": "zlib"}, False),
    ],
    ids=["loopback", "remote", "the URI's choice"],
)
def test_zstd_is_the_default_except_on_loopback(mirror, db, source, host, options, is_compressed):
    def bytes_compressed():
        network = source.client.admin.command("serverStatus")["network"]
        return network["compression"]["zstd"]["compressor"]["bytesIn"]

    db.users.insert_one({"_id": 1})
    before = bytes_compressed()
    mirror.environment["SOURCE_URI"] = source.direct_uri(
        f"{host}:{source.primary().port}", **options
    )
    mirror.start()
    mirror.wait_until_equal("users")
    assert (bytes_compressed() > before) == is_compressed


@contextmanager
def failing(source, application, commands, failure):
    """Fails the next two such commands, and waits for that at the end of the block."""
    admin = source.client.admin
    data = {"failCommands": commands, "appName": application} | failure
    set_up = admin.command("configureFailPoint", "failCommand", mode={"times": 2}, data=data)
    try:
        yield
        entered = set_up["count"] + 2
        admin.command("waitForFailPoint", "failCommand", timesEntered=entered, maxTimeMS=60_000)
    finally:
        admin.command("configureFailPoint", "failCommand", mode="off")


FAILURES = {
    "closed connection": {"closeConnection": True},
    "lost cursor": {"errorCode": 43},
    "shutdown": {"errorCode": 91},
    "election": {"errorCode": 11602},
    "resumable": {"errorCode": 8, "errorLabels": ["ResumableChangeStreamError"]},
}


@pytest.mark.parametrize("failure", FAILURES.values(), ids=FAILURES)
def test_reading_goes_on_after_a_passing_failure(mirror, db, source, failure):
    writer = RandomWriter([db.users], seed=12)
    writer.populate(50)
    mirror.environment["SOURCE_URI"] = source.uri(appName=db.name, heartbeatFrequencyMS=500)
    with failing(source, db.name, ["find"], failure):
        worker = mirror.start()
    with writer:
        for commands in (["getMore", "aggregate"], ["find"]):
            with failing(source, db.name, commands, failure):
                worker.wait_for_log("retrying")
    mirror.wait_until_equal("users")
    assert "resync" not in worker.log


def test_a_document_on_which_the_stages_run_out_of_memory_stops_no_other(mirror, db, sink):
    db.users.insert_many([{"_id": 1, "n": 2_000_000_000}, {"_id": 2, "n": 1}])
    mirror.set_up({"users": {"pipeline": [{"$set": {"all": {"$range": [0, "$n"]}}}]}})
    mirror.command("run", "--once").expect(3)
    assert list(sink.documents("users")) == [2]
