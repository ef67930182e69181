"""A new index behind the alias, and an index that Monstache wrote."""

import base64
import json
import threading
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest
from bson import Binary, ObjectId

from harness.waiting import wait_for
from support.copying import LITTLE_MEMORY, HeldCopy, fill, fill_with_many_chunks, resyncs_in
from support.gateway import gateway_before

pytestmark = pytest.mark.sinks("search")


def mapped_as(kind):
    return {"mappings": {"properties": {"n": {"type": kind}}}}


def type_of_n(sink):
    (index,) = sink.indexes().values()
    return index["mappings"]["properties"]["n"]["type"]


@contextmanager
def searching(sink, documents):
    """Every search meanwhile must succeed, and find that many."""
    done = threading.Event()

    def search():
        totals = set()
        while not (done.wait(0.01) and totals):
            found = sink.server.call("GET", f"/{sink.name('users')}/_search?size=1")
            totals.add((found["hits"]["total"]["value"], found["_shards"]["failed"]))
        return totals

    sink.server.call("POST", f"/{sink.name('users')}/_refresh")
    with ThreadPoolExecutor() as pool:
        totals = pool.submit(search)
        try:
            yield
        finally:
            done.set()
    assert totals.result() == {(documents, 0)}


@pytest.fixture
def half_rebuilt(mirror, db, source_proxy):
    fill_with_many_chunks(db.users)
    mirror.set_up(memory=LITTLE_MEMORY)
    mirror.run_once()
    mirror.set_up(sink=mapped_as("keyword"), memory=LITTLE_MEMORY)
    held = HeldCopy(source_proxy)
    mirror.start()
    held.wait()
    return held


def test_changed_mappings_are_switched_to_with_no_failed_or_empty_search(mirror, db, sink):
    fill(db.users, range(500))
    mirror.run_once()
    (old,) = sink.indexes()
    theirs = {"filter": {"term": {"n": 1}}}
    sink.server.call("PUT", f"/{old}/_alias/{sink.name('theirs')}", theirs)
    mirror.set_up(sink=mapped_as("keyword") | {"settings": {"number_of_shards": 2}})

    with searching(sink, 500):
        reasons = resyncs_in(mirror.run_once().stderr)

    assert reasons == {("copy", "users"): "its mappings or settings have changed"}
    assert type_of_n(sink) == "keyword"
    assert sink.server.search(sink.name("theirs"), {"match_all": {}}) == ["1"]
    mirror.assert_equal("users")
    mirror.set_up(sink={"settings": {"index": {"number_of_shards": 2}}} | mapped_as("keyword"))
    assert "resync" not in mirror.run_once().stderr


@pytest.mark.usefixtures("half_rebuilt")
def test_changes_reach_readers_while_a_new_index_is_built(mirror, db, sink, source_proxy):
    db.users.delete_one({"_id": 1})
    db.users.insert_one({"_id": -1})
    mirror.wait_until_equal("users")
    assert len(sink.indexes()) == 2
    source_proxy.resume()
    wait_for(lambda: len(sink.indexes()) == 1, "the old index to go")
    mirror.assert_equal("users")
    assert type_of_n(sink) == "keyword"


@pytest.mark.usefixtures("half_rebuilt")
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_new_index_that_is_deleted_is_built_again(mirror, sink, source_proxy, running):
    if not running:
        mirror.worker.kill()
    with searching(sink, 2000):
        sink.server.drop(f"{sink.name('users')}_Leafcutter_next")
        source_proxy.resume()
        worker = mirror.worker if running else mirror.start()
        worker.wait_for_log("now reads from the new index")
        wait_for(lambda: len(sink.indexes()) == 1, "the old index to go")
    assert "was to replace" in worker.log
    assert type_of_n(sink) == "keyword"
    mirror.assert_equal("users")


def test_a_kill_after_any_change_of_an_index_leaves_a_rebuild_that_ends_well(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    with gateway_before(mirror) as gateway, searching(sink, 10):
        for fatal in count():
            kind = ("keyword", "long")[fatal % 2]
            mirror.set_up(sink=mapped_as(kind))
            changes = count()

            def kill_at_the_fatal_change(request, changes=changes, fatal=fatal):
                answer = gateway.forward(request)
                if request.changes_an_index and next(changes) == fatal:
                    mirror.worker.kill()
                return answer

            gateway.treat = kill_at_the_fatal_change
            mirror.worker = mirror.spawn("run", "--once")
            if mirror.worker.wait() == 0:
                break
            gateway.treat = gateway.forward
            mirror.run_once()
            assert type_of_n(sink) == kind
            mirror.assert_equal("users")
    assert fatal >= 5


def test_a_rebuild_ends_well_when_the_reply_to_each_change_is_lost_once(mirror, db, sink):
    fill(db.users)
    seen = set()

    def lose_first_replies(request):
        answer = gateway.forward(request)
        if request.changes_an_index and (request.path, request.body) not in seen:
            seen.add((request.path, request.body))
            return 504, b""
        return answer

    with gateway_before(mirror) as gateway:
        gateway.treat = lose_first_replies
        mirror.run_once()
        mirror.set_up(sink=mapped_as("keyword"))
        mirror.run_once()
    assert type_of_n(sink) == "keyword"
    mirror.assert_equal("users")


def test_new_mappings_take_in_a_document_that_the_old_ones_refused(mirror, db):
    db.users.insert_many([{"_id": 1, "n": 1}, {"_id": 2, "n": "many"}])
    mirror.set_up(sink=mapped_as("long"))
    mirror.command("run", "--once").expect(3)
    mirror.set_up(sink=mapped_as("keyword"))
    mirror.run_once()
    mirror.assert_equal("users")


def test_a_resync_keeps_the_types_although_the_first_documents_are_the_odd_ones(mirror, db, sink):
    fill(db.users, range(100), address={"city": "Oslo"})
    mirror.run_once()
    (old,) = sink.indexes()
    # Each of the writers then starts with an odd one.
    fill(db.users, range(-40, 0), address="unknown")
    mirror.command("resync")
    (new,) = sink.indexes()
    assert new != old
    assert set(sink.documents("users")) == set(range(100))


def test_a_rule_or_another_collection_may_give_a_field_another_shape(mirror, db):
    fill(db.users, address={"city": "Oslo"})
    mirror.run_once()
    mirror.set_up({"users": {"hash": ["address"]}})
    mirror.run_once()
    mirror.assert_equal("users")

    fill(db.users, [-1], name="Ada")
    mirror.run_once()
    fill(db.staging, name={"first": "Ada"})
    db.staging.rename("users", dropTarget=True)
    mirror.run_once()
    mirror.assert_equal("users")


def test_fields_that_need_an_analyzer_added_by_hand_do_not_stop_a_resync(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    (old,) = sink.indexes()
    sink.server.call("POST", f"/{old}/_close")
    sink.server.call("PUT", f"/{old}/_settings", {"analysis.analyzer.own.tokenizer": "keyword"})
    sink.server.call("POST", f"/{old}/_open")
    fields = {"title": {"type": "text", "analyzer": "own"}}
    sink.server.call("PUT", f"/{old}/_mapping", {"properties": fields})
    assert "mapped anew" in mirror.command("resync").expect(0).stderr
    mirror.assert_equal("users")


def strict(*names):
    return {"mappings": {"dynamic": "strict", "properties": {n: {"type": "text"} for n in names}}}


def test_an_index_that_refused_most_documents_before_a_kill_is_never_shown(mirror, db, sink):
    fill(db.users, range(20), extra=1)
    fill(db.users, range(20, 25))
    mirror.run_once()

    def kill_before_the_switch(request):
        if request.path.endswith("/_count"):
            return mirror.worker.kill()
        return gateway.forward(request)

    with gateway_before(mirror) as gateway, searching(sink, 25):
        gateway.treat = kill_before_the_switch
        mirror.set_up(sink=strict("n"))
        mirror.worker = mirror.spawn("run", "--once")
        assert mirror.worker.wait() < 0
        gateway.treat = gateway.forward
        for _ in range(2):
            refusal = mirror.command("run", "--once").expect(1).stderr
            assert "documents and holds 5" in refusal
            assert "correct mappings or settings" in refusal
        mirror.set_up(sink=strict("n", "extra"))
        mirror.run_once()
    assert type_of_n(sink) == "text"
    mirror.assert_equal("users")


def test_corrected_rules_build_an_index_that_refused_everything_anew(mirror, db, sink):
    fill(db.users, extra=1)
    mirror.run_once()
    mirror.set_up(sink=strict("n"))
    assert "refused about 10 documents" in mirror.command("run", "--once").expect(1).stderr
    assert len(sink.documents("users")) == 10
    mirror.set_up({"users": {"exclude": ["extra"]}}, sink=strict("n"))
    mirror.run_once()
    assert type_of_n(sink) == "text"
    assert len(sink.documents("users")) == 10


def test_a_few_refused_documents_do_not_stop_the_switch(mirror, db, sink):
    fill(db.users, range(3), extra=1)
    fill(db.users, range(3, 10))
    mirror.run_once()
    mirror.set_up(sink=strict("n"))
    mirror.command("run", "--once").expect(3)
    assert type_of_n(sink) == "text"
    assert set(sink.documents("users")) == set(range(3, 10))


def test_no_name_matches_a_template_for_data_streams(mirror, db, sink):
    fill(db.users)
    template = f"/_index_template/{sink.name('streams')}"
    streams = {"index_patterns": [f"{sink.name('users')}-*-*"], "data_stream": {}}
    sink.server.call("PUT", template, streams)
    try:
        with gateway_before(mirror) as gateway:
            mirror.run_once()
            mirror.command("resync").expect(0)
    finally:
        sink.server.call("DELETE", template)
    mirror.assert_equal("users")
    assert not any(b"users-" in each.body for each in gateway.requests)


def test_an_index_that_keeps_deleted_documents_changes_in_place_or_not_at_all(mirror, db, sink):
    soft = {"deletes": "soft", "settings": {"number_of_shards": 1}}
    fill(db.users)
    mirror.set_up(sink=soft)
    mirror.run_once()
    db.users.delete_one({"_id": 1})
    before = set(sink.indexes())

    added = {"n": {"type": "double", "fields": {"text": {"type": "text"}}}}
    mirror.set_up(sink=soft | {"mappings": {"properties": added}})
    mirror.run_once()
    assert sink.server.search(sink.name("users"), {"match": {"n.text": "2"}}) == ["2"]

    mirror.set_up(sink=soft | mapped_as("keyword"))
    outcome = mirror.command("run", "--once")
    assert outcome.status != 0
    assert "undo the change" in outcome.stderr
    assert set(sink.indexes()) == before
    assert "deleted_at" in sink.documents("users")[1]


def write_as_monstache(sink, documents):
    """Its clock is a day ahead."""
    version = {"version": int(time.time() + 86_400) << 32, "version_type": "external"}
    lines = [
        line
        for key, source in documents.items()
        for line in ({"index": {"_id": key} | version}, source)
    ]
    body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
    assert not sink.server.call("POST", f"/{sink.name('users')}/_bulk", body)["errors"]


@pytest.mark.parametrize(
    ("make_id", "spell"),
    [
        (lambda n: ObjectId(bytes([n] * 12)), str),
        (lambda n: Binary(bytes([n] * 16), 3), lambda key: str(uuid.UUID(bytes=bytes(key)))),
        (lambda n: bytes([250 + n] * n), lambda key: base64.b64encode(key).decode()),
    ],
    ids=["ObjectId", "old UUID", "binary"],
)
def test_an_index_of_monstache_is_taken_over_in_place_with_its_ids(
    mirror, db, sink, make_id, spell
):
    stale, same, missing, deleted = map(make_id, range(1, 5))
    db.users.insert_many({"_id": key, "n": 1} for key in (stale, same, missing))
    write_as_monstache(sink, {spell(stale): {"n": 0}, spell(same): {"n": 1}, spell(deleted): {}})
    assert "adopt: true" in mirror.command("run", "--once").expect(1).stderr

    mirror.set_up(sink={"adopt": True})
    mirror.run_once()
    assert sink.copy("users").sources() == {spell(key): {"n": 1} for key in (stale, same, missing)}
    mirror.set_up()
    db.users.delete_one({"_id": same})
    mirror.command("resync").expect(0)
    mirror.command("verify").expect(0)
    assert list(sink.indexes()) == [sink.name("users")]
    assert type_of_n(sink) == "long"

    mirror.set_up(sink=mapped_as("keyword"))
    mirror.run_once()
    assert type_of_n(sink) == "keyword"
    assert sink.copy("users").sources() == {spell(key): {"n": 1} for key in (stale, missing)}
