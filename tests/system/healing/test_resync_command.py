"""`resync` rebuilds what it is asked to, while readers keep reading."""

import pytest

from harness import oracle
from harness.traffic import RandomWriter
from support.copying import LITTLE_MEMORY, HeldCopy, fill, fill_with_many_chunks, resyncs_in

EVERYTHING = {(sink, name) for sink in ("copy", "second") for name in ("users", "orders")}


@pytest.mark.parametrize(
    ("arguments", "running"),
    [
        ([], False),
        ([], True),
        (["second"], True),
        (["users"], False),
        (["copy", "users"], True),
    ],
    ids=["all-stopped", "all-running", "sink-running", "collection-stopped", "both-running"],
)
def test_resync_covers_only_what_is_named(mirror, db, make_sink, sink_kind, arguments, running):
    sinks = {"copy": mirror.sink, "second": make_sink(sink_kind)}
    mirror.set_up(more_sinks={"second": sinks["second"].settings()})
    fill(db.users)
    fill(db.orders)
    if running:
        mirror.start().wait_for_log("copied", count=len(EVERYTHING))
    else:
        mirror.run_once()
    for sink, name in EVERYTHING:
        sinks[sink].remove(name, 1)
        sinks[sink].put(name, {"_id": 2})
        sinks[sink].put(name, {"_id": 99})
    named = {pair for pair in EVERYTHING if set(arguments) <= set(pair)}

    qualified = [word if word in sinks else db[word].full_name for word in arguments]
    mirror.command("resync", *qualified).expect(0)
    if running:
        mirror.worker.wait_for_log("resynced", count=len(named))

    mended = {(s, n) for s, n in EVERYTHING if not oracle.differences(db[n], sinks[s].copy(n))}
    assert mended == named == set(resyncs_in(mirror.logs))


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("arguments", [["nowhere"], ["copy", "other.users"]])
def test_unknown_sink_or_collection_is_a_bad_command_line(mirror, db, arguments):
    fill(db.users)
    mirror.run_once()
    assert arguments[-1] in mirror.command("resync", *arguments).expect(2).stderr


def test_readers_see_every_document_throughout_a_resync(mirror, db, sink, source_proxy):
    fill_with_many_chunks(db.users)
    mirror.set_up(memory=LITTLE_MEMORY)
    mirror.run_once()
    held = HeldCopy(source_proxy)

    resync = mirror.spawn("resync")
    held.wait()
    mirror.assert_equal("users")
    source_proxy.resume()
    while resync.running:
        mirror.assert_equal("users")

    assert resync.status == 0
    mirror.assert_equal("users")


def test_resync_goes_on_after_a_kill(mirror, db, sink, source_proxy):
    fill_with_many_chunks(db.users)
    mirror.set_up(memory=LITTLE_MEMORY)
    mirror.run_once()
    sink.remove("users", 1999)
    sink.put("users", {"_id": -1})
    held = HeldCopy(source_proxy)

    resync = mirror.spawn("resync")
    held.wait()
    resync.kill()
    source_proxy.resume()
    outcome = mirror.run_once()

    mirror.assert_equal("users")
    assert held.went_on_without_starting_over()
    assert resyncs_in(outcome.stderr) == resyncs_in(resync.log) != {}


def test_resync_under_live_writes_leaves_nothing_stale(mirror, db):
    writer = RandomWriter([db.users], seed=1, window=2000, pause_seconds=0)
    writer.populate(2000)
    mirror.set_up(memory=LITTLE_MEMORY)
    worker = mirror.start()
    worker.wait_for_log("copied")

    with writer:
        mirror.command("resync").expect(0)
        worker.wait_for_log("resynced")

    mirror.wait_until_equal("users")


@pytest.mark.parametrize("deletes", ["soft", "ignore"])
def test_sweep_obeys_deletes(mirror, db, sink, deletes):
    mirror.set_up(sink={"deletes": deletes})
    fill(db.users)
    mirror.run_once()
    sink.put("users", {"_id": 99, "n": 99})

    mirror.command("resync").expect(0)

    stray = sink.documents("users")[99]
    assert stray["n"] == 99
    assert ("deleted_at" in stray) == (deletes == "soft")
