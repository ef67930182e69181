"""What a standalone server, a replica set and a sharded cluster have in common."""

import secrets
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import pymongo
from pymongo import MongoClient

from harness.certificates import Certificates
from harness.server import Client, Login, Server, mongodb_uri


class Deployment(ABC):
    """Runs, in a temporary folder, for the length of a `with` block.

    `options` go to each mongod. With `auth`, `login` is a user with the role root. With `tls`,
    the servers accept nothing else, and `certificates` has a client certificate too.
    """

    folder: Path
    client: Client

    def __init__(
        self,
        *,
        options: Sequence[str] = (),
        cache_gb: float = 0.3,
        auth: bool = False,
        tls: bool = False,
    ) -> None:
        self.login: Login | None = ("root", f"password-{secrets.token_hex(8)}") if auth else None
        self.certificates: Certificates | None = None
        self._tls = tls
        self._mongod_options = [*options, "--wiredTigerCacheSizeGB", str(cache_gb)]
        self._entrances: list[Server] = []
        self._direct_clients: dict[str, Client] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        try:
            temporary = tempfile.TemporaryDirectory(prefix="leafcutter-mongodb-")
            self.folder = Path(self._cleanup.enter_context(temporary))
            self._secure()
            self._start()
            self.client = self.connect(self.uri())
        except BaseException:
            self._cleanup.close()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def uri(self, database: str = "", login: Login | None = None, **options: Any) -> str:
        """Logs in as root unless `login` is given. An option set to None is left out."""
        hosts = ",".join(server.address for server in self._entrances)
        return self._uri(hosts, database, login, self._topology_options() | options)

    def direct_uri(
        self, address: str, database: str = "", login: Login | None = None, **options: Any
    ) -> str:
        """Reaches only the server, or the proxy, at `address`."""
        return self._uri(address, database, login, {"directConnection": True} | options)

    def connect(self, uri: str) -> Client:
        """A client that is closed with the deployment."""
        client: Client = MongoClient(uri, heartbeatFrequencyMS=500)
        self._cleanup.callback(_close_quickly, client)
        return client

    def direct_client(self, server: Server) -> Client:
        if server.address not in self._direct_clients:
            uri = self.direct_uri(server.address, serverSelectionTimeoutMS=5000)
            self._direct_clients[server.address] = self.connect(uri)
        return self._direct_clients[server.address]

    @property
    def version(self) -> tuple[int, ...]:
        return tuple(self.client.server_info()["versionArray"][:3])

    @abstractmethod
    def _start(self) -> None:
        """Returns once the deployment takes writes."""

    def _topology_options(self) -> dict[str, Any]:
        return {}

    def _uri(self, hosts: str, database: str, login: Login | None, options: dict[str, Any]) -> str:
        if self.login:
            options = {"authSource": "admin"} | options
        return mongodb_uri(hosts, database, login or self.login, **self._tls_options() | options)

    def _tls_options(self) -> dict[str, Any]:
        return {"tls": True, "tlsCAFile": self.certificates.ca_file} if self.certificates else {}

    def _secure(self) -> None:
        if self.login:
            key_file = self.folder / "keyfile"
            key_file.touch(mode=0o600)
            key_file.write_text(secrets.token_hex(32))
            self._mongod_options += ["--keyFile", str(key_file)]
        if self._tls:
            self.certificates = Certificates(self.folder / "certificates")
            self._mongod_options += [
                *("--tlsMode", "requireTLS", "--tlsAllowConnectionsWithoutCertificates"),
                *("--tlsCertificateKeyFile", str(self.certificates.server_file)),
                *("--tlsCAFile", str(self.certificates.ca_file)),
            ]

    def _launch(self, program: str, name: str, options: Sequence[str]) -> Server:
        server = Server(program, self.folder / name, options)
        self._cleanup.callback(server.close)
        return server

    def _first_client(self, server: Server) -> Client:
        """Has no login: a server without users lets loopback clients set it up."""
        server.wait_until_listening()
        uri = mongodb_uri(server.address, directConnection=True, **self._tls_options())
        return MongoClient(uri)

    def _create_root(self, client: Client) -> None:
        if self.login:
            client.admin.command("createUser", self.login[0], pwd=self.login[1], roles=["root"])


class Standalone(Deployment):
    server: Server

    def _start(self) -> None:
        self.server = self._launch("mongod", "standalone", self._mongod_options)
        self._entrances = [self.server]
        with self._first_client(self.server) as client:
            self._create_root(client)


def _close_quickly(client: Client) -> None:
    # Ending its sessions would wait half a minute for a server or a proxy that is gone.
    with pymongo.timeout(0.2):
        client.close()
