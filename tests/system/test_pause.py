"""`pause` and `resume`."""

import pytest

from harness.history import History
from harness.naive_rules import Rules
from harness.traffic import RandomWriter
from harness.waiting import wait_for
from support.commands import writes_to
from support.copying import fill, resyncs_in
from support.laggard import FLOOD_DOCUMENTS, Laggard


@pytest.fixture
def laggard(mirror):
    return Laggard(mirror)


@pytest.mark.sinks("jsonl")
def test_paused_file_gets_nothing_and_then_every_change_exactly_once(laggard, mirror, sink, db):
    laggard.start_in_step()
    history = History(db, {"users": Rules()})

    with laggard.at_most_two_streams():
        with RandomWriter([db.users], seed=1, first_key=10_000):
            wait_for(lambda: len(sink.events()) > 50, "changes to flow")
            mirror.command("pause", "copy").expect(0)
            at_the_pause = sink.path.read_bytes()
            laggard.flood()
        laggard.wait_until_equal(laggard.steady)
        assert sink.path.read_bytes() == at_the_pause

        mirror.command("resume", "copy").expect(0)
        laggard.assert_catches_up_and_rejoins()

    history.read()
    events = sink.events()
    assert history.assert_logged(events) > FLOOD_DOCUMENTS
    # The oracle would have noticed a loss, a repeat or a swap.
    *earlier, before_last, last = events
    for wrong in ([last], [before_last, last, last], [last, before_last]):
        with pytest.raises(AssertionError, match="they part at"):
            history.assert_logged(earlier + wrong)


@pytest.mark.sinks("mongodb")
def test_pause_returns_only_once_the_write_under_way_has_ended(laggard, mirror, sink, db):
    proxy = sink.proxy()
    laggard.set_up()
    worker = laggard.start_in_step()
    commands = proxy.record()
    proxy.hold_replies(lambda command: writes_to(command, "users"))
    fill(db.users, [-1])
    wait_for(lambda: any(writes_to(each, "users") for each in commands), "the write")

    pause = mirror.spawn("pause", "copy")
    worker.wait_for_log("sink copy: paused")
    laggard.flood()
    laggard.wait_until_equal(laggard.steady)
    assert pause.running
    proxy.resume()

    assert pause.wait() == 0


@pytest.mark.sinks("sqlite")
def test_pause_lasts_through_a_kill(laggard, mirror, sink):
    worker = laggard.start_in_step()
    mirror.command("pause", "copy").expect(0)
    at_the_pause = sink.documents("users")
    worker.kill()

    mirror.start()
    laggard.flood()
    laggard.wait_until_equal(laggard.steady)
    assert sink.documents("users") == at_the_pause

    mirror.command("resume", "copy").expect(0)
    laggard.wait_until_equal(sink)
    assert not resyncs_in(mirror.logs)


@pytest.mark.sinks("sqlite")
def test_run_once_skips_a_sink_that_was_paused_while_nothing_ran(laggard, mirror, sink, db):
    mirror.run_once()
    at_the_pause = sink.documents("users")
    mirror.command("pause", "copy").expect(0)
    db.users.delete_one({"_id": 1})

    assert "sink copy: paused" in mirror.run_once().stderr
    assert 1 not in laggard.steady.documents("users")
    mirror.command("resume", "copy").expect(0)
    assert sink.documents("users") == at_the_pause

    mirror.run_once()
    mirror.assert_equal("users")
    assert not resyncs_in(mirror.logs)


@pytest.mark.sinks("sqlite")
def test_without_a_name_all_sinks_are_paused_and_resumed(laggard, mirror, sink, db):
    worker = laggard.start_in_step()
    mirror.command("pause").expect(0)
    db.users.delete_one({"_id": 1})
    assert worker.terminate() == 0
    mirror.run_once()
    assert 1 in sink.documents("users")
    assert 1 in laggard.steady.documents("users")

    mirror.worker = mirror.spawn("run")
    mirror.worker.wait_for_log(": paused", count=2)
    mirror.command("resume").expect(0)

    laggard.wait_until_equal(sink, laggard.steady)


@pytest.mark.sinks("sqlite")
def test_resync_of_a_paused_sink_waits_until_it_is_resumed(laggard, mirror, sink):
    worker = laggard.start_in_step()
    mirror.command("pause", "copy").expect(0)
    sink.remove("users", 1)

    mirror.command("resync").expect(0)
    worker.wait_for_log("sink steady: resync of")
    assert 1 not in sink.documents("users")

    mirror.command("resume", "copy").expect(0)
    laggard.wait_until_equal(sink)


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("command", ["pause", "resume"])
def test_unknown_sink_is_a_bad_command_line(laggard, mirror, command):
    assert '"cpoy"' in mirror.command(command, "cpoy").expect(2).stderr
