"""Logins, TLS, and what the file may say of Kafka."""

import pytest

from harness.certificates import Certificates
from support.kinds.topics import LOGIN


def secured(sink, **changes):
    properties = {
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "PLAIN",
        "sasl.username": LOGIN[0],
        "sasl.password": LOGIN[1],
        "ssl.ca.location": str(sink.kafka.folder / "tls/ca.crt"),
    }
    changed = {name.replace("_", "."): value for name, value in changes.items()}
    return {"brokers": [sink.kafka.secure_address], "properties": properties | changed}


@pytest.mark.sinks("kafka")
def test_sasl_over_tls_carries_the_changes_and_the_password_stays_in_the_file(mirror, db, sink):
    db.users.insert_one({"_id": 1})
    mirror.set_up(sink=secured(sink))
    mirror.run_once()
    mirror.assert_equal("users")
    assert mirror.leaks(LOGIN[1]) == []


@pytest.mark.sinks("kafka")
def test_a_refusal_stops_the_run_with_its_remedy_and_no_password(mirror, db, sink, tmp_path):
    db.users.insert_one({"_id": 1})
    stranger = str(Certificates(tmp_path / "stranger").ca_file)
    for changes, status, remedy in (
        ({"sasl_password": "WRONG-PASSWORD"}, 1, "the login was refused; check sasl.username"),
        ({"sasl_mechanism": "SCRAM-SHA-256"}, 1, "mechanism was refused"),
        ({"ssl_ca_location": stranger}, 1, "not trusted"),
        ({"ssl_ca_location": "missing.pem"}, 2, "ssl.ca.location"),
    ):
        mirror.set_up(sink=secured(sink, **changes))
        assert remedy in mirror.command("run").expect(status).stderr
    assert mirror.leaks("-PASSWORD") == []
    assert sink.targets() == set()
