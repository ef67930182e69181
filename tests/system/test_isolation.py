"""A sink that is down, stalled or slow holds back no other, and catches up by itself."""

import threading
from contextlib import contextmanager

import pytest

from harness.history import History
from harness.naive_rules import Rules
from harness.receiver import Answer
from harness.redis_server import RedisServer
from harness.waiting import wait_for
from support.copying import fill, resyncs_in
from support.kinds.redis_cache import RedisSink
from support.laggard import FLOOD_DOCUMENTS, Laggard
from support.mirror import Mirror

FALLS_BEHIND = "sink copy: falls behind"


@pytest.fixture
def laggard(mirror):
    return Laggard(mirror)


@pytest.fixture
def redis(tmp_path):
    with RedisServer(tmp_path / "redis") as server:
        yield server


@pytest.fixture
def cache(tmp_path, source, db, redis):
    """A laggard whose server can be killed."""
    with Mirror(tmp_path, source.uri(), db, RedisSink(redis)) as mirror:
        yield Laggard(mirror)


@contextmanager
def slow(webhook):
    """It takes every batch, but would need over a minute for a flood."""
    is_over = threading.Event()

    def accept_slowly(request):
        is_over.wait(len(request.body) / 60_000)
        return Answer()

    webhook.receiver.answer = accept_slowly
    try:
        yield
    finally:
        is_over.set()


def test_sink_that_goes_down_holds_back_no_other_and_rejoins(cache, redis):
    worker = cache.start_in_step()

    with cache.at_most_two_streams():
        redis.kill()
        cache.flood()
        cache.wait_until_equal(cache.steady)
        assert FALLS_BEHIND in worker.log
        redis.start()
        cache.assert_catches_up_and_rejoins()

    assert "sink steady: falls behind" not in worker.log
    assert worker.terminate() == 0


def test_sink_that_is_down_holds_back_no_lookup(cache, redis, db):
    worker = cache.start_in_step()
    redis.kill()
    db.users.delete_one({"_id": 1})
    worker.wait_for_log("sink copy: unhealthy")

    # One reply that fills the memory, and cannot be handed on until the update is looked up.
    with db.client.start_session() as session, session.start_transaction():
        db.users.update_one({"_id": 0}, {"$inc": {"n": 1}}, session=session)
        db.users.insert_one({"_id": 100, "padding": "x" * 2**20}, session=session)

    cache.wait_until_equal(cache.steady)


@pytest.mark.sinks("mongodb", "search")
def test_sink_that_stalls_holds_back_no_other_and_rejoins(laggard, sink):
    sink.make_stallable()
    laggard.set_up()
    worker = laggard.start_in_step()

    with laggard.at_most_two_streams():
        with sink.stalled():
            laggard.flood()
            laggard.wait_until_equal(laggard.steady)
            assert FALLS_BEHIND in worker.log
        laggard.assert_catches_up_and_rejoins()


@pytest.mark.sinks("webhook")
def test_slow_sink_holds_back_no_other_and_misses_no_change(laggard, sink, db):
    laggard.start_in_step()
    history = History(db, {"users": Rules()})

    with laggard.at_most_two_streams():
        with slow(sink):
            laggard.flood()
            laggard.wait_until_equal(laggard.steady)
            assert len(sink.documents("users")) < FLOOD_DOCUMENTS / 2
        laggard.assert_catches_up_and_rejoins()

    history.read()
    without_repeats = {event["_id"]["_data"]: event for event in sink.events()}
    assert history.assert_logged(without_repeats.values()) > FLOOD_DOCUMENTS


@pytest.mark.sinks("jsonl")
def test_file_that_fell_behind_has_every_change_exactly_once(laggard, sink, db):
    sink.make_stallable()
    worker = laggard.start_in_step()
    history = History(db, {"users": Rules()})

    with sink.stalled():
        laggard.flood()
        laggard.wait_until_equal(laggard.steady)
        assert FALLS_BEHIND in worker.log
    laggard.flood()
    laggard.assert_catches_up_and_rejoins()

    history.read()
    assert history.assert_logged(sink.events()) > 2 * FLOOD_DOCUMENTS


def test_sink_that_is_down_at_start_holds_back_no_other_and_joins(cache, redis):
    redis.kill()
    cache.mirror.start()
    cache.flood()
    cache.wait_until_equal(cache.steady)

    with cache.at_most_two_streams():
        redis.start()
        cache.assert_catches_up_and_rejoins()


@pytest.mark.sinks("mongodb")
def test_sink_that_is_stalled_at_a_restart_holds_back_no_other(laggard, mirror, sink):
    sink.make_stallable()
    laggard.set_up()
    mirror.run_once()

    with sink.stalled():
        laggard.flood()
        mirror.start()
        laggard.wait_until_equal(laggard.steady)

    laggard.wait_until_equal(sink)
    assert not resyncs_in(mirror.logs)


@pytest.mark.sinks("sqlite")
def test_sink_that_is_refused_at_start_stops_no_other_but_fails_the_run(laggard, mirror, sink):
    sink.put("users", {"_id": "not ours"})
    worker = mirror.start()
    laggard.flood()

    laggard.wait_until_equal(laggard.steady)

    assert "sink copy has stopped" in worker.log
    assert worker.terminate() == 1
    assert list(sink.documents("users")) == ["not ours"]


def test_run_once_finishes_the_others_while_it_waits_for_a_sink_that_is_down(cache, redis):
    cache.flood()
    redis.kill()

    once = cache.mirror.spawn("run", "--once")
    cache.wait_until_equal(cache.steady)
    assert once.running
    redis.start()

    assert once.wait() == 0
    cache.mirror.assert_equal("users")


def test_dead_sink_holds_back_no_other_laggard(cache, redis, make_sink):
    other = make_sink("mongodb")
    other.make_stallable()
    cache.set_up({"other": other.settings()})
    cache.start_in_step()

    with cache.at_most_two_streams():
        redis.kill()
        with other.stalled():
            cache.flood()
            cache.wait_until_equal(cache.steady)
        cache.flood()
        cache.wait_until_equal(other, cache.steady)
        redis.start()
        cache.assert_catches_up_and_rejoins(other)


@pytest.mark.sinks("webhook")
def test_slow_first_copy_does_not_hold_back_that_of_another_sink(laggard, mirror, sink):
    laggard.flood()

    with slow(sink):
        mirror.start()
        laggard.wait_until_equal(laggard.steady)
        assert len(sink.documents("users")) < FLOOD_DOCUMENTS / 2

    laggard.wait_until_equal(sink)


@pytest.mark.source("small_oplog_server")
def test_history_that_only_the_laggard_has_lost_resyncs_it_alone(cache, redis, source, db):
    worker = cache.start_in_step()
    redis.kill()
    db.users.delete_one({"_id": 1})
    forgotten = source.now()
    # In small steps, each awaited, so that the oplog never leaves the steady sink behind.
    for key in range(100, 1000):
        fill(db.users, [key], padding="x" * 100_000)
        wait_for(lambda key=key: key in cache.steady.documents("users"), "the steady sink")
        db.users.delete_one({"_id": key})
        if FALLS_BEHIND in worker.log and source.oplog_start(source.primary()) > forgotten:
            break

    redis.start()

    cache.wait_until_equal(cache.mirror.sink, cache.steady)
    assert set(resyncs_in(worker.log)) == {("copy", "users")}


def test_start_now_holds_for_a_sink_that_is_down_at_first(cache, redis, db):
    cache.set_up(source={"start": "now"})
    redis.kill()
    worker = cache.mirror.start()
    fill(db.users, [100])
    wait_for(lambda: cache.steady.documents("users"), "the steady sink")
    # "Now" is the first start's, also if the sink sees only a later one.
    worker.kill()
    fill(db.users, [101])
    cache.mirror.start()

    redis.start()

    for sink in (cache.steady, cache.mirror.sink):
        wait_for(lambda sink=sink: 101 in sink.documents("users"), "the last change", 20)
        assert set(sink.documents("users")) == {100, 101}
