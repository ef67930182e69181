"""A key file that cannot work is refused before any connection."""

import json
import select
import socket

import pytest

from harness.ports import LOOPBACK, address_of

KEY = "KEY-MATERIAL"
PEM = f"-----BEGIN PRIVATE KEY-----\n{KEY}\n-----END PRIVATE KEY-----\n"
ACCOUNT = {"type": "service_account", "client_email": "a@b.invalid", "private_key": PEM}
FILES = {
    "missing": None,
    "empty": "",
    "cut short": json.dumps(ACCOUNT)[:-9],
    "bare key": PEM,
    "without an account": json.dumps(ACCOUNT | {"client_email": ""}),
    "of a user": json.dumps({"type": "authorized_user", "refresh_token": KEY}),
}


@pytest.fixture
def refusal_of(leafcutter, source, db):
    """Whatever a faulty program sent to Google would end at a socket here, and fail the test."""
    db.users.insert_one({"_id": 1})

    def run(**settings):
        sink = {"type": "bigquery", "project": "acme", "dataset": "shop"} | settings
        leafcutter.configure(
            {
                "source": {"uri": source.uri()},
                "collections": {db.users.full_name: {}},
                "sinks": {"warehouse": sink},
            }
        )
        with socket.create_server((LOOPBACK, 0)) as trap:
            proxies = ("http_proxy", "https_proxy", "grpc_proxy")
            leafcutter.environment |= dict.fromkeys(proxies, f"http://{address_of(trap)}")
            leafcutter.environment |= dict.fromkeys(("no_proxy", "NO_PROXY", "no_grpc_proxy"), "")
            outcome = leafcutter.command("run", "--once", timeout=30).expect(2)
            assert not select.select([trap], [], [], 0)[0]
        assert KEY not in outcome.stdout + outcome.stderr
        return outcome.stderr

    return run


@pytest.mark.parametrize("text", FILES.values(), ids=FILES)
def test_a_bad_key_file_is_named_but_not_shown(leafcutter, refusal_of, text):
    if text is not None:
        (leafcutter.folder / "key.json").write_text(text)

    refusal = refusal_of(credentials="key.json")

    assert "key.json" in refusal
    assert "leafcutter.yaml:" in refusal


@pytest.mark.parametrize("key", [ACCOUNT, json.dumps(ACCOUNT), PEM], ids=["map", "JSON", "PEM"])
def test_a_key_in_place_of_its_path_is_not_shown(refusal_of, key):
    assert "path" in refusal_of(credentials=key)
