"""What a receiver gets, and what each of its answers leads to."""

import random
import time
from email.utils import formatdate
from itertools import count
from pathlib import Path

import pytest

from harness.certificates import Certificates
from harness.receiver import Answer, Receiver, accept
from harness.traffic import SECRET
from harness.waiting import wait_for
from support.kinds.logs import WEBHOOK_SECRET, refuse_bad

pytestmark = pytest.mark.sinks("webhook")

OUTBOX = Path(__file__).parents[2] / "examples" / "outbox.yaml"


@pytest.fixture
def receiver(sink):
    return sink.receiver


@pytest.fixture
def backlog(mirror, db):
    """Inserts documents that the next run finds in the stream, with `bad` in those named."""
    db.create_collection("users")
    mirror.run_once()

    def insert(documents, bad=()):
        db.users.insert_many(
            {"_id": n} | ({"bad": 1} if n in bad else {}) for n in range(documents)
        )

    return insert


def keys(receiver):
    return [event["documentKey"]["_id"] for event in receiver.events()]


def parked(mirror):
    return [each["id"] for each in mirror.command("rejects", "list", "--json").expect(0).json()]


def together(events):
    """Else the first batch of a run is small."""
    return {"batch": {"documents": events, "linger": "1m"}}


def at_first(*answers):
    """And then it accepts."""
    remaining = iter(answers)
    return lambda _: next(remaining, Answer())


def test_batches_come_in_order_signed_and_with_the_headers(mirror, receiver, backlog):
    backlog(250)
    headers = {"X-Tenant": "a b: {c}", "content-type": "application/vnd.shop+json"}
    mirror.set_up(sink={"url": f"{receiver.url}/in?to=shop", "headers": headers})
    mirror.run_once()

    assert keys(receiver) == list(range(250))
    assert max(len(request.events) for request in receiver.requests) == 100
    assert len({each.headers["webhook-id"] for each in receiver.requests}) == len(receiver.requests)
    for request in receiver.requests:
        assert request.is_signed_with(WEBHOOK_SECRET)
        assert request.path == "/in?to=shop"
        assert {name: request.headers.get_all(name) for name in headers} == {
            name: [value] for name, value in headers.items()
        }


def test_without_a_secret_a_batch_has_an_id_and_no_signature(mirror, sink, receiver, backlog):
    backlog(1)
    mirror.set_up(sinks={"copy": {"type": "webhook", "url": receiver.url}})
    mirror.run_once()
    (request,) = receiver.requests
    assert request.headers["Content-Type"] == "application/json"
    assert request.headers["webhook-id"]
    assert "webhook-signature" not in request.headers


@pytest.mark.parametrize(
    "later",
    [lambda now: "2", lambda now: formatdate(now + 2, usegmt=True)],
    ids=["seconds", "date"],
)
def test_a_repeat_waits_for_retry_after_and_has_the_same_id_and_a_fresh_signature(
    mirror, receiver, backlog, later
):
    def put_off(request):
        receiver.answer = accept
        return Answer(429, {"Retry-After": later(int(request.headers["webhook-timestamp"]))})

    backlog(1)
    receiver.answer = put_off
    mirror.run_once()

    first, second = receiver.requests
    assert (second.headers["webhook-id"], second.body) == (first.headers["webhook-id"], first.body)
    assert int(second.headers["webhook-timestamp"]) >= int(first.headers["webhook-timestamp"]) + 2
    assert int(second.headers["webhook-timestamp"]) <= time.time()
    assert second.is_signed_with(WEBHOOK_SECRET)


@pytest.mark.parametrize("form", ["event", "document"])
def test_a_batch_keeps_its_id_through_a_restart(mirror, sink, receiver, backlog, form):
    mirror.set_up(sink={"format": form, "batch": {"documents": 1}})
    mirror.run_once()
    receiver.requests.clear()
    backlog(2)
    with sink.stalled():
        worker = mirror.start()
        wait_for(lambda: receiver.requests, "a request")
        worker.kill()
    mirror.run_once()
    lost, repeat, following = (each.headers["webhook-id"] for each in receiver.requests)
    assert lost == repeat != following


def test_failures_that_blame_no_event_are_retried_and_park_nothing(mirror, receiver, backlog):
    statuses = [401, 403, 404, 405, 408, 409, 415, 425, 429, 500, 503]
    failures = [*map(Answer, statuses), None]
    backlog(len(failures))
    receiver.answer = at_first(*(each for failure in failures for each in (failure, Answer())))
    mirror.set_up(sink={"batch": {"documents": 1}})
    assert "answered 401; check the url, the secret" in mirror.run_once().stderr
    assert keys(receiver) == list(range(len(failures)))


@pytest.mark.parametrize(
    ("status", "advice"),
    [(302, "redirects are not followed"), (307, "redirects are not followed"), (410, "no more")],
)
def test_a_redirect_or_a_gone_halts_and_skips_nothing(mirror, receiver, backlog, status, advice):
    backlog(3)
    receiver.answer = at_first(Answer(status, {"Location": f"{receiver.url}/elsewhere"}))
    assert advice in mirror.command("run").expect(1).stderr
    assert len(receiver.requests) == 1
    mirror.run_once()
    assert keys(receiver) == [0, 1, 2]


def test_a_batch_that_is_too_large_is_halved_in_order(mirror, receiver, backlog):
    backlog(100)
    receiver.answer = lambda request: Answer(413 if len(request.events) > 7 else 200)
    mirror.run_once()
    assert keys(receiver) == list(range(100))


def test_refused_events_are_found_under_a_rate_limit_and_no_other_comes_twice(
    mirror, receiver, backlog
):
    backlog(40, bad=(3, 33))
    requests = count(1)
    receiver.answer = lambda request: refuse_bad(request) if next(requests) % 5 else Answer(429)
    mirror.command("run", "--once").expect(3)
    assert keys(receiver) == [n for n in range(40) if n not in (3, 33)]
    assert parked(mirror) == [3, 33]


@pytest.mark.parametrize("documents", [1, 3, 100])
def test_a_receiver_that_refuses_everything_from_the_start_has_nothing_parked(
    mirror, receiver, backlog, documents
):
    backlog(documents)
    mirror.set_up(sink=together(documents))
    receiver.answer = lambda _: Answer(400)
    for _ in range(2):
        worker = mirror.spawn("run")
        worker.wait_for_log("even an empty batch")
        worker.kill()
    worker = mirror.spawn("run", "--once")
    worker.wait_for_log("even an empty batch")
    receiver.answer = accept
    assert worker.wait() == 0
    assert keys(receiver) == list(range(documents))


def test_a_receiver_that_begins_to_refuse_everything_parks_no_stream(mirror, receiver, backlog):
    backlog(100)
    receiver.answer = lambda _: Answer(400 if keys(receiver) else 200)
    mirror.set_up(sink={"batch": {"documents": 1}})
    worker = mirror.start()
    worker.wait_for_log("even an empty batch")
    receiver.answer = accept
    wait_for(lambda: 99 in keys(receiver), "the rest")
    refused = parked(mirror)
    assert len(refused) < 10
    assert sorted(refused + keys(receiver)) == list(range(100))


def test_bad_first_events_are_parked_once_a_later_one_is_accepted(mirror, receiver, backlog):
    backlog(8, bad=(0, 1))
    receiver.answer = lambda request: refuse_bad(request) if request.events else Answer(400)
    mirror.set_up(sink=together(8))
    mirror.command("run", "--once").expect(3)
    assert keys(receiver) == list(range(2, 8))
    assert parked(mirror) == [0, 1]


def test_refusals_before_an_outage_are_not_held_against_the_events(mirror, receiver, backlog):
    backlog(2)
    mirror.set_up(sink=together(2))
    # The batch, its first event, the empty batch, and then the second event.
    receiver.answer = at_first(*map(Answer, (400, 400, 400, 503)))
    mirror.run_once()
    assert keys(receiver) == [0, 1]


def test_a_reject_outlasts_later_events_of_its_key_until_it_is_retried(
    mirror, db, receiver, backlog
):
    backlog(3, bad=(1, 2))
    receiver.answer = refuse_bad
    mirror.command("run", "--once").expect(3)
    db.users.replace_one({"_id": 1}, {"good": True})
    db.users.delete_one({"_id": 2})
    mirror.command("run", "--once").expect(3)
    assert keys(receiver) == [0, 1, 2]
    assert parked(mirror) == [1, 2]

    mirror.command("rejects", "retry").expect(0)
    assert parked(mirror) == []
    mirror.assert_equal("users")


def test_a_long_run_of_bad_events_is_parked(mirror, receiver, backlog):
    backlog(30, bad=range(25))
    receiver.answer = refuse_bad
    mirror.command("run", "--once").expect(3)
    assert keys(receiver) == list(range(25, 30))
    assert sorted(parked(mirror)) == list(range(25))


def test_on_reject_stop_lets_nothing_overtake_the_refused_event(mirror, receiver, backlog):
    backlog(8, bad=[2])
    receiver.answer = refuse_bad
    mirror.set_up(sink={"on_reject": "stop"})
    assert "_id 2:" in mirror.command("run").expect(1).stderr
    assert keys(receiver) == [0, 1]


def test_no_message_shows_the_path_the_query_a_header_or_a_reply(mirror, receiver, backlog):
    backlog(1)
    url = receiver.url.replace("//", f"//ann:{SECRET}@") + f"/{SECRET}?key={SECRET}"
    mirror.set_up(sink={"url": url, "headers": {"X-Key": SECRET}})
    quoting = [Answer(status, {"Location": url}, SECRET.encode()) for status in (500, 301, 400)]
    receiver.answer = at_first(None, *quoting)
    assert receiver.url in mirror.command("run").expect(1).stderr
    mirror.command("run", "--once").expect(3)
    assert mirror.leaks(SECRET) == mirror.leaks(WEBHOOK_SECRET) == []


def test_a_receiver_behind_tls_must_have_a_trusted_certificate(mirror, backlog, tmp_path):
    backlog(1)
    certificates = Certificates(tmp_path / "tls")
    with Receiver(certificates.server_file) as secure:
        mirror.set_up(sink={"url": secure.url})
        assert "not trusted" in mirror.command("run").expect(1).stderr
        mirror.set_up(sink={"url": secure.url, "tls": {"ca_file": str(certificates.ca_file)}})
        mirror.run_once()
        assert keys(secure) == [0]


def test_kills_and_failures_leave_every_change_in_order_once_repeats_are_dropped(
    mirror, receiver, backlog
):
    moments, failures = random.Random(1), random.Random(2)
    backlog(3000)
    receiver.answer = lambda _: failures.choices([Answer(), Answer(503), None], [40, 1, 1])[0]
    mirror.set_up(sink={"batch": {"documents": 20}})
    for _ in range(10):
        goal = len(receiver.requests) + moments.randint(1, 12)
        worker = mirror.spawn("run")
        wait_for(lambda goal=goal: len(receiver.requests) >= goal, "requests", interval=0.001)
        worker.kill()
        if 2999 in keys(receiver):
            break
    mirror.run_once()
    firsts = {event["_id"]["_data"]: event["documentKey"]["_id"] for event in receiver.events()}
    assert list(firsts.values()) == list(range(3000))


def test_the_outbox_example_delivers_rows_that_are_deleted_at_once(
    leafcutter, source, db, receiver
):
    def publish(key):
        with source.client.start_session() as session, session.start_transaction():
            db.orders.insert_one({"_id": key}, session=session)
            db.outbox.insert_one({"_id": key, "type": "order.placed"}, session=session)
            db.outbox.delete_one({"_id": key}, session=session)

    leafcutter.configure(OUTBOX.read_text().replace("shop.", f"{db.name}."))
    leafcutter.environment |= {
        "MONGODB_URI": source.uri(),
        "WEBHOOK_URL": receiver.url,
        "WEBHOOK_SECRET": WEBHOOK_SECRET,
    }
    db.outbox.insert_one({"_id": 0, "type": "order.placed"})
    leafcutter.run_once()
    for key in (1, 2, 3):
        publish(key)
    receiver.answer = lambda _: Answer(422)
    leafcutter.command("run", "--once").expect(1)
    receiver.answer = accept
    leafcutter.run_once()

    rows = [(row["_id"], row["type"]) for row in receiver.events()]
    assert rows == [(key, "order.placed") for key in range(4)]
    assert all(request.is_signed_with(WEBHOOK_SECRET) for request in receiver.requests)
