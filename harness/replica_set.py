"""A replica set whose members can be killed, stepped down, and made to forget their oplog."""

import secrets
from typing import Any

from bson import Timestamp
from pymongo.errors import PyMongoError

from harness.deployment import Deployment
from harness.server import Document, Server
from harness.waiting import wait_for

AMPLE_OPLOG_MB = 1024
_FILLER_BYTES = 128 * 1024


class ReplicaSet(Deployment):
    """Give `oplog_mb=1` to a set whose oplog is to be rolled over."""

    def __init__(
        self,
        members: int = 1,
        *,
        oplog_mb: int = AMPLE_OPLOG_MB,
        election_timeout_ms: int = 2000,
        config_server: bool = False,
        **deployment: Any,
    ) -> None:
        super().__init__(**deployment)
        self.name = f"rs-{secrets.token_hex(4)}"
        self.members: list[Server] = []
        self._size = members
        self._oplog_mb = oplog_mb
        self._election_timeout_ms = election_timeout_ms
        self._config_server = config_server

    @property
    def cpu_seconds(self) -> float:
        return sum(member.process.cpu_seconds for member in self.members)

    def primary(self) -> Server:
        """Waits until there is one."""
        return wait_for(
            lambda: next(iter(self._members_that_are("isWritablePrimary")), None), "a primary"
        )

    def secondaries(self) -> list[Server]:
        return self._members_that_are("secondary")

    def wait_until_healthy(self) -> None:
        self.primary()
        wait_for(lambda: len(self.secondaries()) == self._size - 1, "every secondary", 120)

    def step_down(self) -> Server:
        """Forces an election and returns its winner: another member, if there is one."""
        old = self.primary()
        if self._size == 1:
            admin = self.direct_client(old).admin
            admin.command("replSetStepDown", 1, secondaryCatchUpPeriodSecs=0, force=True)
            admin.command("replSetFreeze", 0)
            return self.primary()

        def hand_over() -> Server | None:
            if (current := self.primary()) is not old:
                return current
            # A request to step up fails while that member lags, so try each.
            successor = secrets.choice(self.secondaries() or [old])
            self.direct_client(successor).admin.command("replSetStepUp")
            return None

        return wait_for(hand_over, "another primary", tolerate=(PyMongoError,))

    def now(self) -> Timestamp:
        """A cluster time after every write so far."""
        time: Timestamp = self._note("now")["operationTime"]
        return time

    def oplog_start(self, member: Server) -> Timestamp:
        oplog = self.direct_client(member).local["oplog.rs"]
        start: Timestamp = next(oplog.find({}, {"ts": 1}).sort("$natural").limit(1))["ts"]
        return start

    def roll_oplog(self, past: Timestamp | None = None) -> None:
        """Returns once no member can resume a stream from `past`, which defaults to now."""
        forgotten = past or self.now()

        def rolled() -> bool:
            for _ in range(self._oplog_mb * 2**20 // _FILLER_BYTES // 3 + 1):
                self._note("x" * _FILLER_BYTES)
            self._note("replicated", writeConcern={"w": self._size, "wtimeout": 30_000})
            return all(self.oplog_start(member) > forgotten for member in self.members)

        wait_for(rolled, "the oplog to roll over", 120, tolerate=(PyMongoError,), interval=0.2)

    def _note(self, text: str, **options: Any) -> Document:
        return self.client.admin.command("appendOplogNote", data={"note": text}, **options)

    def _members_that_are(self, role: str) -> list[Server]:
        def has_role(member: Server) -> bool:
            try:
                return bool(self.direct_client(member).admin.command("hello").get(role))
            except PyMongoError:
                return False

        return [member for member in self.members if member.process.running and has_role(member)]

    def _topology_options(self) -> dict[str, Any]:
        return {"replicaSet": self.name}

    def _start(self) -> None:
        options = [
            *("--replSet", self.name, "--oplogSize", str(self._oplog_mb)),
            *("--setParameter", "periodicNoopIntervalSecs=1"),
            # The oplog is cut only up to the last checkpoint, by default taken once a minute.
            *(["--syncdelay", "1"] if self._oplog_mb < AMPLE_OPLOG_MB else []),
            *(["--configsvr"] if self._config_server else []),
            *self._mongod_options,
        ]
        self.members = [self._launch("mongod", f"member{n}", options) for n in range(self._size)]
        self._entrances = self.members
        for member in self.members:
            member.wait_until_listening()
        with self._first_client(self.members[0]) as client:
            client.admin.command("replSetInitiate", self._configuration(self.members[:1]))
            wait_for(lambda: client.admin.command("hello")["isWritablePrimary"], "an election")
            self._create_root(client)
        # Growing from one member spares the election timeout that a set of three waits out first.
        for size in range(2, self._size + 1):
            self._reconfigure(self.members[:size])
        self.wait_until_healthy()
        if self._size > 1:
            self._wait_until_all_vote()

    def _reconfigure(self, members: list[Server]) -> None:
        admin = self.direct_client(self.members[0]).admin

        def accepted() -> Document:
            version = admin.command("replSetGetConfig")["config"]["version"] + 1
            configuration = self._configuration(members) | {"version": version}
            return admin.command("replSetReconfig", configuration)

        wait_for(accepted, "a member to be added", tolerate=(PyMongoError,))

    def _wait_until_all_vote(self) -> None:
        admin = self.direct_client(self.primary()).admin
        wait_for(
            lambda: admin.command("replSetGetStatus")["votingMembersCount"] == self._size,
            "every member to have a vote",
        )

    def _configuration(self, members: list[Server]) -> Document:
        return {
            "_id": self.name,
            "configsvr": self._config_server,
            "members": [{"_id": n, "host": member.address} for n, member in enumerate(members)],
            "settings": {
                "electionTimeoutMillis": self._election_timeout_ms,
                "heartbeatIntervalMillis": min(500, self._election_timeout_ms // 4),
            },
        }
