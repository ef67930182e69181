"""A search server that is busy, full, late or partly gone."""

import json
from contextlib import closing

import pytest

from harness.ports import address_of, reserve_port
from harness.traffic import SECRET
from harness.waiting import wait_for
from support.copying import fill
from support.gateway import Gateway, error, gateway_before

pytestmark = pytest.mark.sinks("search")


@pytest.fixture
def gateway(mirror):
    with gateway_before(mirror) as between:
        yield between


def test_an_item_at_429_is_sent_again_before_the_next_change_of_its_key(mirror, db, gateway):
    refused = []

    def refuse_the_first_item_twice(request):
        if not request.is_bulk or len(refused) == 2:
            return gateway.forward(request)
        action, _, rest = request.body.split(b"\n", 2)
        key = int(json.loads(action)["index"]["_id"])
        refused.append(key)
        others = json.loads(gateway.forward(request.with_body(rest))[1])["items"] if rest else []
        if len(refused) == 1:
            db.users.update_one({"_id": key}, {"$set": {"later": True}})
        cause = {"type": "rejected_execution_exception", "reason": SECRET}
        items = [{"index": {"status": 429, "error": cause}}, *others]
        return 200, json.dumps({"errors": True, "items": items}).encode()

    fill(db.users)
    gateway.treat = refuse_the_first_item_twice
    mirror.start()
    wait_for(lambda: len(refused) == 2, "two refusals")
    mirror.wait_until_equal("users")
    assert "parked" not in mirror.logs
    assert mirror.leaks(SECRET) == []


def test_a_request_that_is_too_large_is_split_and_only_a_giant_is_parked(mirror, db, sink, gateway):
    fill(db.users, range(40), pad="x" * 1000)
    fill(db.users, [40], pad="x" * 20_000)
    gateway.treat = lambda each: (413, b"") if len(each.body) > 10_000 else gateway.forward(each)
    assert "too large" in mirror.command("run", "--once").expect(3).stderr
    assert set(sink.documents("users")) == set(range(40))


@pytest.mark.parametrize("stage", ["coordinating", "primary"])
def test_a_429_for_the_size_alone_is_split_and_only_a_giant_is_parked(
    mirror, db, sink, gateway, stage
):
    # What others have in flight, which passes.
    pressures = [10_000]

    def limit_pressure(request):
        others = pressures.pop() if request.is_bulk and pressures else 0
        if others + len(request.body) <= 10_000:
            return gateway.forward(request)
        reason = (
            f"rejected execution of {stage} operation [coordinating_and_primary_bytes={others}, "
            f"replica_bytes=0, all_bytes={others}, {stage}_operation_bytes={len(request.body)}, "
            "max_coordinating_and_primary_bytes=10000]"
        )
        status, body = error(429, "rejected_execution_exception", reason)
        if stage == "coordinating":
            return status, body
        items = [{"index": {"status": status} | json.loads(body)}] * request.body.count(b'"_index"')
        return 200, json.dumps({"errors": True, "items": items}).encode()

    gateway.treat = limit_pressure
    fill(db.users, [0])
    mirror.run_once()
    fill(db.users, range(1, 40), pad="x" * 1000)
    fill(db.users, [40], pad="x" * 20_000)
    assert "indexing pressure" in mirror.command("run", "--once").expect(3).stderr
    assert set(sink.documents("users")) == set(range(40))


@pytest.mark.parametrize("block", ["read_only_allow_delete", "write"], ids=["full disk", "frozen"])
def test_a_blocked_index_is_waited_for(mirror, db, sink, gateway, block):
    fill(db.users)
    worker = mirror.start()
    mirror.wait_until_equal("users")
    settings = f"/{sink.name('users')}/_settings"
    sink.server.call("PUT", settings, {f"index.blocks.{block}": True})
    gateway.requests.clear()
    fill(db.users, [10])
    wait_for(lambda: sum(each.is_bulk for each in gateway.requests) > 1, "a second attempt")
    sink.server.call("PUT", settings, {f"index.blocks.{block}": None})
    mirror.wait_until_equal("users")
    assert "disk is full" in worker.log
    assert "parked" not in worker.log


@pytest.mark.parametrize(
    "answer",
    [(200, b"<html>"), (200, b'{"errors":true,"items":[]}'), error(503, "busy", SECRET), None],
    ids=["not JSON", "too few items", "503", "no answer"],
)
def test_a_bad_reply_to_a_write_is_never_taken_for_success(mirror, db, gateway, answer):
    answers = [answer]
    gateway.treat = lambda each: (
        answers.pop() if each.is_bulk and answers else gateway.forward(each)
    )
    fill(db.users, [1])
    mirror.run_once()
    mirror.assert_equal("users")
    assert not answers
    assert SECRET not in mirror.logs


def test_a_late_write_neither_revives_a_document_nor_undoes_a_change(mirror, db, gateway):
    worker = mirror.start()
    fill(db.users, range(2))
    mirror.wait_until_equal("users")
    early = [each for each in gateway.requests if each.is_bulk]
    db.users.delete_one({"_id": 0})
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
    mirror.wait_until_equal("users")

    for restarts in (False, True):
        if restarts:
            worker.kill()
            mirror.run_once()
        assert all(json.loads(gateway.forward(each)[1])["errors"] for each in early)
        mirror.assert_equal("users")


def test_a_delete_does_not_create_a_deleted_index_anew(mirror, db, sink):
    fill(db.users)
    mirror.start()
    mirror.wait_until_equal("users")
    sink.drop("users")
    db.users.delete_one({"_id": 1})
    mirror.wait_until_equal("users")
    assert len(sink.indexes()) == 1
    assert sink.copy("users").mark()


def test_a_higher_version_by_another_program_is_not_taken_for_success(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    path = f"/{sink.name('users')}/_doc/1?version_type=external&version={2**62}"
    sink.server.call("PUT", path, {})
    db.users.update_one({"_id": 1}, {"$inc": {"n": 1}})
    mirror.start().wait_for_log("higher version")
    mirror.command("resync").expect(0)
    mirror.wait_until_equal("users")


def test_nodes_share_the_work_and_stand_in_for_each_other(mirror, db, sink):
    with Gateway(sink.server) as one, Gateway(sink.server) as two, closing(reserve_port()) as dead:
        mirror.set_up(sink={"url": [f"http://{address_of(dead)}", one.url, two.url]})
        worker = mirror.start()
        for key in range(4):
            fill(db.users, [key])
            mirror.wait_until_equal("users")
        assert all(any(each.is_bulk for each in node.requests) for node in (one, two))

        one.treat = lambda _: None
        for key in range(4):
            db.users.delete_one({"_id": key})
            mirror.wait_until_equal("users")
        assert "unhealthy" not in worker.log


def test_nodes_of_two_clusters_are_refused(mirror, db, sink, gateway):
    fill(db.users)
    gateway.treat = lambda _: (200, b'{"cluster_uuid": "another"}')
    mirror.set_up(sink={"url": [sink.server.url, gateway.url]})
    assert "not in the same cluster" in mirror.command("run", "--once").expect(2).stderr


def test_a_listing_that_loses_a_page_still_finds_every_stray(mirror, db, sink, gateway):
    fill(db.users, [0])
    mirror.set_up(sink={"on_drop": "keep", "settings": {"max_result_window": 50}})
    mirror.run_once()
    strays = "".join(f'{{"index":{{"_id":"stray{n}"}}}}\n{{}}\n' for n in range(220))
    sink.server.call("POST", f"/{sink.name('users')}/_bulk", strays.encode())
    losses = [None]

    def lose_a_page(request):
        answer = gateway.forward(request)
        return losses.pop() if request.path.startswith("/_search/scroll?") and losses else answer

    gateway.treat = lose_a_page
    mirror.command("resync").expect(0)
    sink.server.call("PUT", f"/{sink.name('users')}/_settings", {"max_result_window": None})
    mirror.assert_equal("users")
    assert not losses


def test_an_alias_over_a_part_or_several_indexes_is_not_adopted(mirror, db, sink):
    fill(db.users)
    mirror.set_up(sink={"adopt": True})
    for index, alias, why in [("a", {}, "several indexes"), ("b", {"routing": "1"}, "routing")]:
        sink.wipe()
        for name in {"b", index}:
            sink.server.call("PUT", f"/{sink.name(name)}", {"aliases": {sink.name("users"): alias}})
        assert why in mirror.command("run", "--once").expect(1).stderr


def test_a_mark_of_a_newer_format_is_refused(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    ((name, index),) = sink.indexes().items()
    (alias,) = (each for each in index["aliases"] if "_Leafcutter_mark_" in each)
    newer = json.dumps(sink.copy("users").mark() | {"format": 2})
    sink.server.call("PUT", f"/{name}/_alias/{alias}", {"filter": {"match_none": {"_name": newer}}})
    assert "newer Leafcutter" in mirror.command("run", "--once").expect(1).stderr


def test_a_closed_index_is_waited_for_and_not_replaced(mirror, db, sink):
    fill(db.users)
    mirror.run_once()
    (index,) = sink.indexes()
    sink.server.call("POST", f"/{index}/_close")
    fill(db.users, [10])
    once = mirror.spawn("run", "--once")
    once.wait_for_log("open the index")
    sink.server.call("POST", f"/{index}/_open")
    assert once.wait() == 0
    assert list(sink.indexes()) == [index]
    mirror.assert_equal("users")
