"""TLS, SCRAM, X.509 and mongodb+srv://, towards the source and towards a target."""

import pytest

from harness.certificates import CLIENT_SUBJECT, Certificates
from harness.ports import LOOPBACK
from harness.replica_set import ReplicaSet
from harness.server import mongodb_uri
from support.copying import fill
from support.shims.dns import Zone

CLUSTER = "cluster0.example.test"
HOST = "shard-00.example.test"


class NamedSet(ReplicaSet):
    def _secure(self):
        super()._secure()
        self.certificates.issue("server", "/O=Servers/CN=server", f"IP:{LOOPBACK},DNS:{HOST}")


@pytest.fixture(scope="module")
def deployment():
    with NamedSet(auth=True, tls=True) as replica_set:
        roles = [{"role": "readWriteAnyDatabase", "db": "admin"}]
        replica_set.client["$external"].command("createUser", CLIENT_SUBJECT, roles=roles)
        yield replica_set


@pytest.fixture(scope="module")
def zone(deployment, tmp_path_factory):
    records = Zone(tmp_path_factory.mktemp("zone"))
    options = f"authSource=admin&replicaSet={deployment.name}"
    records.add_cluster(CLUSTER, HOST, deployment.primary().port, options)
    return records


@pytest.fixture(params=["outward", "inward"])
def through(request, zone):
    """Gives a pipeline that reaches the deployment by a URI."""
    mirror = request.getfixturevalue(request.param)
    mirror.environment |= zone.environment
    fill(mirror.db.users)

    def reaching(uri):
        if request.param == "outward":
            mirror.environment["SOURCE_URI"] = uri
        else:
            mirror.sink.uri = uri
            mirror.set_up()
        return mirror

    return reaching


def assert_mirrors(mirror):
    mirror.start()
    mirror.wait_until_equal("users")
    mirror.db.users.update_many({}, {"$inc": {"n": 1}})
    mirror.wait_until_equal("users")


def srv_uri(deployment, **options):
    uri = mongodb_uri(CLUSTER, login=deployment.login, retryWrites=True, w="majority", **options)
    return uri.replace("mongodb://", "mongodb+srv://")


def compressed_bytes_received(deployment):
    status = deployment.client.admin.command("serverStatus")
    return status["network"]["compression"]["zstd"]["decompressor"]["bytesIn"]


@pytest.mark.parametrize("mechanism", ["SCRAM-SHA-1", "SCRAM-SHA-256"])
def test_scram_works_over_tls(deployment, through, mechanism):
    mirror = through(deployment.uri(authMechanism=mechanism))
    assert_mirrors(mirror)
    assert not mirror.leaks(deployment.login[1])


def test_x509_works_over_tls(deployment, through):
    uri = mongodb_uri(
        deployment.primary().address,
        tls=True,
        tlsCAFile=deployment.certificates.ca_file,
        authMechanism="MONGODB-X509",
        tlsCertificateKeyFile=deployment.certificates.client_file,
    )
    assert_mirrors(through(uri))


def test_srv_uri_finds_the_hosts_and_implies_tls_and_compression(deployment, through):
    mirror = through(srv_uri(deployment))
    # As with Atlas, the issuer is one that the system trusts.
    mirror.environment["SSL_CERT_FILE"] = str(deployment.certificates.ca_file)
    before = compressed_bytes_received(deployment)

    assert_mirrors(mirror)

    assert compressed_bytes_received(deployment) > before
    assert not mirror.leaks(deployment.login[1])


def test_srv_name_that_does_not_exist_is_reported_without_the_password(deployment, through):
    mirror = through(srv_uri(deployment).replace(CLUSTER, "misspelt.example.test"))
    mirror.spawn("run").wait_for_log("misspelt.example.test")
    assert not mirror.leaks(deployment.login[1])


@pytest.mark.parametrize("fault", ["no issuer given", "another issuer", "wrong host name", "srv"])
def test_certificate_is_checked_by_default(deployment, through, tmp_path, fault):
    impatient = {"serverSelectionTimeoutMS": 1000}
    uris = {
        "no issuer given": lambda: deployment.uri(tlsCAFile=None, **impatient),
        "another issuer": lambda: deployment.uri(
            tlsCAFile=Certificates(tmp_path / "other").ca_file, **impatient
        ),
        "wrong host name": lambda: deployment.direct_uri(
            f"other.example.test:{deployment.primary().port}", **impatient
        ),
        "srv": lambda: srv_uri(deployment, **impatient),
    }
    mirror = through(uris[fault]())

    outcome = mirror.command("run", timeout=60).expect(1)

    assert "certificate" in outcome.stderr
    assert "tlsCAFile" in outcome.stderr
    assert not mirror.sink.documents("users")


def test_wrong_password_stops_the_run(deployment, through):
    mirror = through(deployment.uri(login=("root", "a-wrong-password")))
    assert "refused the login" in mirror.command("run").expect(1).stderr
    assert not mirror.leaks("a-wrong-password")
