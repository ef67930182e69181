"""Logins and TLS, checked by a gateway in front of the server."""

import base64
import hashlib
import hmac
import re
import ssl
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from harness.certificates import Certificates
from support.copying import fill
from support.gateway import error, gateway_before

pytestmark = pytest.mark.sinks("search")

PASSWORD = "Pa55:w/rd@ä"
SECRET_KEY = "wJalr/K7MDENG+bPxRfi"


def let_in(gateway, is_allowed):
    gateway.treat = lambda each: (
        gateway.forward(each) if is_allowed(each) else error(401, "security_exception", PASSWORD)
    )


def use_every_request(mirror, collection="users"):
    fill(mirror.db[collection])
    mirror.run_once()
    mirror.command("resync").expect(0)
    mirror.command("verify").expect(0)
    mirror.assert_equal(collection)


@pytest.mark.parametrize("way", ["password", "url", "api_key"])
def test_a_login_is_sent_with_every_request_and_shown_nowhere(mirror, db, way):
    token = base64.b64encode(f"ann:{PASSWORD}".encode()).decode()
    with gateway_before(mirror) as gateway:
        login, header = {
            "password": ({"user": "ann", "password": PASSWORD}, f"Basic {token}"),
            "url": (
                {"url": gateway.url.replace("//", f"//ann:{quote(PASSWORD, safe='')}@")},
                f"Basic {token}",
            ),
            "api_key": ({"api_key": token}, f"ApiKey {token}"),
        }[way]
        mirror.set_up(sink=login)
        let_in(gateway, lambda each: each.headers["Authorization"] == header)
        fill(db.users)
        mirror.run_once()
        mirror.assert_equal("users")

        let_in(gateway, lambda _: False)
        assert "credentials" in mirror.command("run", "--once").expect(1).stderr
    assert mirror.leaks("Pa55") == mirror.leaks(token) == []


def is_signed(request, token):
    """Signature Version 4, as AWS describes it for services other than S3."""
    form = r"AWS4-HMAC-SHA256 Credential=AKID/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)"
    scope, names, signature = re.fullmatch(form, request.headers["Authorization"]).groups()
    url = urlsplit(request.path)
    digest = hashlib.sha256(request.body).hexdigest()
    query = sorted((quote(n, safe=""), quote(v, safe="")) for n, v in parse_qsl(url.query))
    headers = "".join(f"{name}:{request.headers[name]}\n" for name in names.split(";"))
    parts = [quote(url.path), "&".join(map("=".join, query)), headers, names, digest]
    canonical = "\n".join([request.method, *parts]).encode()
    time = request.headers["x-amz-date"]
    text = f"AWS4-HMAC-SHA256\n{time}\n{scope}\n{hashlib.sha256(canonical).hexdigest()}"
    key = f"AWS4{SECRET_KEY}".encode()
    for part in (*scope.split("/"), text):
        key = hmac.digest(key, part.encode(), "sha256")
    amazon = {name.lower() for name in request.headers if name.lower().startswith("x-amz-")}
    return (
        key.hex() == signature
        and scope == f"{time[:8]}/eu-west-1/es/aws4_request"
        and amazon | {"host"} <= set(names.split(";"))
        and request.headers["x-amz-content-sha256"] == digest
        and request.headers["x-amz-security-token"] == token
    )


def test_every_request_is_signed_for_aws(mirror):
    mirror.environment |= {
        "AWS_ACCESS_KEY_ID": "AKID",
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_SESSION_TOKEN": "session/token=",
    }
    with gateway_before(mirror) as gateway:
        mirror.set_up(sink={"aws_region": "eu-west-1"})
        let_in(gateway, lambda each: is_signed(each, "session/token="))
        use_every_request(mirror, "Größe 100%")
        assert all(is_signed(each, "session/token=") for each in gateway.requests)
    assert mirror.leaks(SECRET_KEY) == []


def test_a_login_that_may_use_only_its_own_indexes_is_enough(mirror):
    with gateway_before(mirror) as gateway:
        gateway.treat = lambda each: (
            error(403, "security_exception")
            if each.path == "/" or each.path.startswith("/%2A")
            else gateway.forward(each)
        )
        use_every_request(mirror)
        mirror.delete_state()
        mirror.db.users.drop()
        mirror.run_once()
        mirror.assert_equal("users")


def test_tls_checks_the_issuer_and_the_name_and_shows_our_certificate(mirror, db, tmp_path):
    certificates = Certificates(tmp_path / "tls")
    trust = {"ca_file": str(certificates.ca_file), "cert_file": str(certificates.client_file)}
    stranger = certificates.issue("stranger", "/CN=elsewhere", "DNS:elsewhere.test")
    fill(db.users)

    def run(server_file, tls):
        context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificates.ca_file)
        context.load_cert_chain(server_file)
        context.verify_mode = ssl.CERT_REQUIRED
        with gateway_before(mirror, context):
            mirror.set_up(sink={"tls": tls})
            return mirror.command("run", "--once")

    assert "not trusted" in run(certificates.server_file, {}).expect(1).stderr
    assert "not trusted" in run(stranger, trust).expect(1).stderr
    assert "ca_file" in run(certificates.server_file, {"ca_file": "no.pem"}).expect(1).stderr
    run(certificates.server_file, trust).expect(0)
    mirror.assert_equal("users")


@pytest.mark.parametrize(
    ("answer", "why"), [((200, b"<html>"), "neither Elasticsearch"), ((302, b""), "redirects")]
)
def test_another_kind_of_server_is_named_as_such(mirror, answer, why):
    with gateway_before(mirror) as gateway:
        gateway.treat = lambda _: answer
        assert why in mirror.command("run", "--once").expect(1).stderr
