"""One redis-server."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from redis import Redis
from redis.backoff import NoBackoff
from redis.exceptions import ConnectionError as RedisConnectionError
from redis.retry import Retry

from harness.certificates import Certificates
from harness.ports import LOOPBACK, address_of
from harness.process import Process
from harness.server import Login
from harness.service import Service


class RedisServer(Service):
    """Keeps its data from one start to the next if it is `durable`.

    Otherwise it starts from its last `client().save()`, or from nothing. With `certificates`,
    `address` wants TLS and a client certificate, and `client()` uses a second port.
    """

    def __init__(
        self,
        folder: Path,
        *,
        durable: bool = True,
        password: str | None = None,
        certificates: Certificates | None = None,
        options: Sequence[str] = (),
    ) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._password = password
        self._scheme = "rediss" if certificates else "redis"
        ports = [self._reserve_port() for _ in range(2 if certificates else 1)]
        self.address = address_of(ports[0])
        self.port: int = ports[0].getsockname()[1]
        self._plain_port: int = ports[-1].getsockname()[1]
        self._command = [
            "redis-server",
            *("--bind", LOOPBACK, "--port", str(self._plain_port), "--dir", str(folder)),
            *("--save", "", "--databases", "1024"),
            # The file is written before each reply, which is enough to outlive `kill -9`.
            *(("--appendonly", "yes", "--appendfsync", "no") if durable else ()),
            *(("--requirepass", password) if password else ()),
        ]
        if certificates:
            both = str(certificates.server_file)
            self._command += ["--tls-port", str(self.port), "--tls-cert-file", both]
            self._command += ["--tls-key-file", both]
            self._command += ["--tls-ca-cert-file", str(certificates.ca_file)]
        self._command += options

    def url(
        self, database: int = 0, login: Login | None = None, address: str = "", **options: Any
    ) -> str:
        """With the server's own password, unless there is a `login`. `address` is a proxy's."""
        login = login or (("", self._password) if self._password else None)
        user = f"{quote(login[0], safe='')}:{quote(login[1], safe='')}@" if login else ""
        query = f"?{urlencode(options, quote_via=quote)}" if options else ""
        return f"{self._scheme}://{user}{address or self.address}/{database}{query}"

    def client(self, database: int = 0) -> Any:
        """A redis-py client that may do anything, and answers in bytes."""
        return Redis(
            LOOPBACK,
            self._plain_port,
            database,
            self._password,
            protocol=2,
            socket_timeout=60,
            retry=Retry(NoBackoff(), 1),
        )

    def add_user(self, name: str, password: str, rules: str) -> Login:
        """`rules` are those of ACL SETUSER, such as "~shop.* +get". A restart forgets the user."""
        with self.client() as client:
            client.execute_command("ACL", "SETUSER", name, "reset", "on", f">{password}")
            client.execute_command("ACL", "SETUSER", name, *rules.split())
        return name, password

    def start(self) -> None:
        self.process = Process(self._command, self.folder / "server.log")

        def answers() -> bool:
            with self.client() as client:
                return bool(client.ping())

        self._wait_until(answers, RedisConnectionError)
