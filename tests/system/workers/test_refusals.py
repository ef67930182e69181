"""What a worker will not read, and what it parks."""

import json

import pytest

from harness.waiting import wait_for
from support.copying import fill
from support.kinds.topics import LOGIN
from workers.fleet import every_case

VALUE = "REFUSED-VALUE"


def refusal_of(fleet, **capture):
    fleet.set_up_capture(**capture)
    fill(fleet.db.users)
    fleet.capture.run_once()
    refusal = fleet.command("run").expect(2).stderr
    assert fleet.topic("users") in refusal
    assert not fleet.sink.documents("users")
    return refusal


@pytest.mark.sinks("mongodb")
@pytest.mark.parametrize("form", ["legacy", *every_case("relaxed")])
def test_a_form_that_blurs_number_types_is_refused_for_mongodb(fleet, form):
    assert "set json: canonical" in refusal_of(fleet, json=form)


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize("form", ["simplified", *every_case("plain")])
def test_a_form_without_types_is_refused(fleet, form):
    assert "set json: canonical" in refusal_of(fleet, json=form)


@pytest.mark.sinks("sqlite")
def test_a_topic_without_tombstones_is_refused(fleet):
    assert "set tombstones: true" in refusal_of(fleet, tombstones=False)


@pytest.mark.sinks("sqlite")
@pytest.mark.parametrize(
    ("rules", "sink_keys", "named"),
    [
        ({"where": {"n": 1}}, {}, "where"),
        ({"pipeline": [{"$set": {"a": 1}}]}, {}, "pipeline"),
        ({}, {"on_drop": "keep"}, "on_drop"),
    ],
)
def test_a_setting_that_needs_the_source_is_refused(fleet, rules, sink_keys, named):
    fleet.set_up({"users": rules}, sink=sink_keys)

    refusal = fleet.command("run").expect(2).stderr

    assert "leafcutter.yaml:" in refusal
    assert named in refusal


@pytest.mark.sinks("sqlite")
def test_a_topic_of_another_program_is_not_read(fleet, kafka):
    kafka.create_topic(fleet.topic("foreign"))
    fleet.set_up(source={"topics": [fleet.topic("foreign")]})

    assert "bears no mark" in fleet.command("run", "--once").expect(1).stderr


@pytest.mark.sinks("sqlite")
def test_an_unreadable_message_is_parked_and_the_rest_flow(fleet, db, kafka):
    fill(db.users)
    fleet.capture.run_once()
    third = next(each for each in kafka.read(fleet.topic("users")) if b'"3"' in each.key())
    producer = kafka.producer()
    producer.produce(third.topic(), f'{{"fullDocument": {VALUE}'.encode(), third.key())
    producer.produce(third.topic(), b"\xff\x00", VALUE.encode())
    producer.flush()
    fill(db.users, range(10, 30))
    fleet.capture.run_once()

    fleet.command("run", "--once").expect(3)

    fleet.assert_equal("users")
    parked = fleet.parked()
    assert len(parked) == 2
    assert all("offset" in each["reason"] and third.topic() in each["reason"] for each in parked)
    assert VALUE not in json.dumps(parked)
    assert not fleet.leaks(VALUE)

    db.users.update_one({"_id": 3}, {"$inc": {"n": 1}})
    producer.produce(third.topic(), None, VALUE.encode())
    producer.flush()
    fleet.carry()
    fleet.assert_equal("users")
    assert not fleet.parked()


@pytest.mark.sinks("sqlite", *every_case("mongodb", "search"))
@pytest.mark.parametrize("running", [True, False], ids=["running", "stopped"])
def test_a_refused_document_is_parked_and_retry_sends_it_from_the_topic(fleet, db, sink, running):
    fill(db.users)
    fleet.carry()
    sink.refuse_bad_documents("users")
    db.users.update_many({"_id": {"$in": [1, 2]}}, {"$set": {"bad": VALUE}})
    fill(db.users, range(10, 20))
    fleet.capture.run_once()
    if running:
        fleet.start()
        wait_for(lambda: len(fleet.parked()) == 2, "two documents to be parked")
        fleet.group.wait_until_caught_up()
    else:
        fleet.command("run", "--once").expect(3)
    assert {each["id"] for each in fleet.parked()} == {1, 2}
    assert set(sink.documents("users")) == set(range(20))
    assert not fleet.leaks(VALUE)

    sink.accept_all_documents("users")
    fleet.command("rejects", "retry").expect(0)

    fleet.assert_equal("users")
    assert not fleet.parked()


@pytest.mark.sinks("sqlite")
def test_a_login_works_a_wrong_one_is_named_and_no_password_shows(fleet, db, kafka):
    user, password = LOGIN
    properties = {
        "security.protocol": "sasl_ssl",
        "ssl.ca.location": str(kafka.folder / "tls" / "ca.crt"),
        "sasl.mechanism": "PLAIN",
        "sasl.username": user,
        "sasl.password": "${PASSWORD}",
    }
    fleet.set_up(source={"brokers": kafka.secure_address, "properties": properties})
    fill(db.users)

    fleet.environment["PASSWORD"] = password
    fleet.carry()
    fleet.environment["PASSWORD"] = f"not {password}"
    refusal = fleet.command("run").expect(1).stderr

    fleet.assert_equal("users")
    assert "sasl.password" in refusal
    assert not fleet.leaks(password)


@pytest.mark.sinks("sqlite")
def test_a_worker_takes_no_partition(fleet):
    assert "start more workers" in fleet.command("run", "--partition", "1/2").expect(2).stderr


@pytest.mark.sinks("standalone")
def test_a_sink_without_a_fence_is_refused(fleet, db):
    fill(db.users)
    fleet.capture.run_once()
    assert "replica set" in fleet.command("run", "--once").expect(2).stderr
