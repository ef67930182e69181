"""With the state on a server, a second `run` waits and takes over."""

import signal

import pytest

from harness.leafcutter import STARTED
from harness.redis_server import RedisServer
from harness.traffic import RULES, RandomWriter
from harness.waiting import wait_for
from support.commands import opens_stream
from support.copying import fill
from support.kinds import KINDS
from support.partitions import EVERY_CASE
from support.states import RETRYING, keep_state, overtake_frozen_leader
from support.wide_mirror import WideMirror

WAITING = "standing by"
READY = "ready to take over"
FENCED = [kind for kind in ("mongodb", "sqlite", "redis", "search", "kafka") if kind in KINDS]


@pytest.fixture
def sink(make_sink):
    return make_sink("mongodb")


@pytest.fixture
def store_url(tmp_path_factory):
    with RedisServer(tmp_path_factory.mktemp("redis")) as server:
        yield server.url()


def start_standby(mirror):
    process = mirror.spawn("run")
    process.wait_for_log(READY)
    return process


def successor_among(standbys):
    wait_for(lambda: any(STARTED in each.log for each in standbys), "a takeover")
    (successor,) = (each for each in standbys if "taking over" in each.log)
    standbys.remove(successor)
    return successor


def test_standbys_take_over_in_turn_after_a_crash_and_a_stop(mirror, db, state, source_proxy):
    writer = RandomWriter([db.users], seed=1, pause_seconds=0.02)
    writer.populate(50)
    keep_state(mirror, state.url, collections={"users": RULES})
    leader = mirror.start()
    commands = source_proxy.record()
    standbys = [mirror.spawn("run") for _ in range(3)]
    for each in standbys:
        each.wait_for_log(READY)
    assert not any(map(opens_stream, commands))

    with writer:
        leader.kill()
        assert successor_among(standbys).terminate() == 0
        mirror.worker = successor_among(standbys)

    mirror.wait_until_equal("users")
    (last,) = standbys
    assert last.terminate() == 0
    assert last.log.count(WAITING) == 1
    assert "taking over" not in last.log
    assert "resync" not in mirror.logs


def test_thawed_leader_changes_no_sink_and_becomes_the_standby(
    tmp_path, source, db, make_sink, store_url
):
    sinks = {kind: make_sink(kind) for kind in FENCED}
    fill(db.users)
    with WideMirror(tmp_path, source.uri(), db, sinks) as mirror:
        keep_state(mirror, store_url)
        old = mirror.start()
        mirror.wait_until_equal("users")
        new = mirror.worker = start_standby(mirror)
        freeze_outside_sqlite(old, sinks["sqlite"])
        overtake_frozen_leader(mirror, new)

        old.send_signal(signal.SIGCONT)
        old.wait_for_log(WAITING)

        mirror.assert_equal("users")
        assert new.terminate() == 0
        mirror.worker = old
        fill(db.users, [12])
        mirror.wait_until_equal("users")


def freeze_outside_sqlite(process, sink):
    """A process that is frozen inside a transaction keeps the file locked."""
    with sink.stalled():
        process.send_signal(signal.SIGSTOP)


@pytest.mark.parametrize("state", ["redis", *(["mongodb"] if EVERY_CASE else [])], indirect=True)
def test_leader_keeps_its_place_through_an_outage_longer_than_the_lease(mirror, db, state):
    fill(db.users)
    with state.interruptible() as (url, outage):
        keep_state(mirror, url)
        leader = mirror.start()
        standby = start_standby(mirror)
        with outage():
            standby.wait_for_log(RETRYING)
            began = standby.elapsed_seconds
            wait_for(lambda: standby.elapsed_seconds > began + 6, "the lease to expire")
        # Only a renewal that it has seen makes it say so.
        standby.wait_for_log("working again")

        db.users.delete_one({"_id": 1})
        mirror.wait_until_equal("users")
        assert "taking over" not in standby.log
        assert "lost its lease" not in leader.log


def test_standby_that_could_not_take_over_says_so_at_once(mirror, db, make_sink, store_url):
    fill(db.users, password="x")
    keep_state(mirror, store_url)
    mirror.start()
    unfenced = {"more_sinks": {"other": make_sink("standalone").settings()}}
    cases = [
        ({"collections": {"users": {"exclude": ["pasword"]}}}, 2, "password"),
        ({"collections": {"users": {"where": {"n": {"$nonsense": 1}}}}}, 2, "is not valid"),
        (unfenced, 1, "standalone MongoDB"),
    ]
    standbys = []
    for settings, _, _ in cases:
        keep_state(mirror, store_url, **settings)
        standbys.append(mirror.spawn("run"))
        standbys[-1].wait_for_log("lease")

    for standby, (_, status, words) in zip(standbys, cases, strict=True):
        assert standby.wait() == status
        assert words in standby.log


def test_second_run_on_a_sqlite_store_is_told_what_a_standby_needs(mirror, db):
    fill(db.users)
    mirror.start()

    assert "state in MongoDB or Redis" in mirror.command("run").expect(1).stderr
