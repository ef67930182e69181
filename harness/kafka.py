"""One Apache Kafka broker, which is its own controller."""

import base64
import contextlib
import operator
import os
import subprocess
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import (
    AdminClient,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    OffsetSpec,
)
from confluent_kafka.cimpl import NewPartitions, NewTopic

from harness.certificates import Certificates
from harness.ports import Port, address_of
from harness.process import Process
from harness.proxy import ByteProxy
from harness.server import Login
from harness.service import START_SECONDS, Service
from harness.waiting import wait_for

# A JVM that starts soon and stays small, and one as Kafka's own start script has it.
QUICK_JVM = ("-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1")
FAST_JVM = ("-Xms1g", "-Xmx1g", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20")

_SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "inter.broker.listener.name": "DIRECT",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 1000,
    "group.initial.rebalance.delay.ms": 0,
    "group.min.session.timeout.ms": 500,
    "log.cleaner.backoff.ms": 500,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.index.size.max.bytes": 1 << 20,
    "log.initial.task.delay.ms": 1000,
    "log.retention.check.interval.ms": 1000,
    # After kill -9 the controller takes the broker back only once its last session has run out.
    "broker.heartbeat.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "controller.quorum.election.timeout.ms": 100,
}


def java_command(jars: str, main: str, options: Sequence[str] = QUICK_JVM) -> list[str]:
    """`jars` is a folder that `jars` of ./dev has filled."""
    return [os.environ["KAFKA_JAVA"], *options, "-XX:-UsePerfData", "-cp", f"{jars}/*", main]


class Kafka(Service):
    """Keeps its data from one start to the next. It has three ways in:

    - `address` is plain and direct.
    - `proxy.address` is plain too, and the broker sends its clients back through that proxy.
    - `secure_address` wants TLS if there are `certificates`, and SASL PLAIN if there is a `login`.
    """

    def __init__(
        self,
        folder: Path,
        *,
        login: Login | None = None,
        certificates: Certificates | None = None,
        jvm: Sequence[str] = QUICK_JVM,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        super().__init__()
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self._jvm = jvm
        ports = [self._reserve_port() for _ in range(4)]
        self.address, self.secure_address, controller, proxied = map(address_of, ports)
        self.port: int = ports[0].getsockname()[1]
        self.proxy = self._cleanup.enter_context(ByteProxy(Port(ports[3].getsockname()[1])))
        protocol = ("SASL_" if login else "") + ("SSL" if certificates else "PLAINTEXT")
        listeners = f"DIRECT://{self.address},SECURE://{self.secure_address}"
        everything = {
            **_SETTINGS,
            "log.dirs": folder / "data",
            "controller.quorum.voters": f"1@{controller}",
            "listeners": f"{listeners},PROXIED://{proxied},CONTROLLER://{controller}",
            "advertised.listeners": f"{listeners},PROXIED://{self.proxy.address}",
            "listener.security.protocol.map": (
                f"DIRECT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:{protocol}"
            ),
            **_security(login, certificates),
            **(settings or {}),
        }
        self._file = folder / "server.properties"
        self._file.write_text("".join(f"{name}={value}\n" for name, value in everything.items()))

    def _prepare(self) -> None:
        cluster = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        tool = java_command(os.environ["KAFKA_JARS"], "kafka.tools.StorageTool")
        subprocess.run(
            [*tool, "format", f"--cluster-id={cluster}", f"--config={self._file}"],
            check=True,
            capture_output=True,
        )

    def start(self) -> None:
        quiet = (
            "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
            "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        )
        command = java_command(os.environ["KAFKA_JARS"], "kafka.Kafka", (*self._jvm, *quiet))
        self.process = Process([*command, self._file], self.folder / "server.log")
        self.process.wait_for_log("Kafka Server started", START_SECONDS)
        self.admin: Any = AdminClient(self.client_settings())

    def client_settings(self, more: Mapping[str, Any] | None = None) -> dict[str, Any]:
        return {
            "bootstrap.servers": self.address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 500,
            **(more or {}),
        }

    def producer(self, more: Mapping[str, Any] | None = None) -> Any:
        return Producer(self.client_settings({"partitioner": "murmur2_random", **(more or {})}))

    def topics(self) -> dict[str, int]:
        """How many partitions each has."""
        listed = self.admin.list_topics(timeout=60).topics
        return {name: len(topic.partitions) for name, topic in listed.items()}

    def create_topic(
        self, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> None:
        topic = NewTopic(name, partitions, 1, config=dict(config or {}))
        self.admin.create_topics([topic])[name].result(60)
        wait_for(lambda: self.topics().get(name), f"the topic {name}")

    def delete_topic(self, name: str) -> None:
        self.admin.delete_topics([name])[name].result(60)
        wait_for(lambda: name not in self.topics(), f"the topic {name} to go")

    def read(self, *topics: str, isolation: str = "read_committed") -> list[Any]:
        """The messages that the topics have now, those of each partition in order."""
        counts = self.topics()
        parts = [
            TopicPartition(topic, number, OFFSET_BEGINNING)
            for topic in topics
            for number in range(counts.get(topic, 0))
        ]
        if not parts:
            return []
        # A commit returns a moment before readers see it. One that a crash has left open stays so.
        with contextlib.suppress(TimeoutError):
            wait_for(
                lambda: not self.has_open_transaction(*topics),
                "commits",
                1,
                (KafkaException,),
                0.01,
            )
        return list(self._read_to_end(parts, isolation))

    def has_open_transaction(self, *topics: str) -> bool:
        counts = self.topics()
        wanted = {
            TopicPartition(topic, number): OffsetSpec.latest()  # type: ignore[no-untyped-call]
            for topic in topics
            for number in range(counts.get(topic, 0))
        }

        def ends(level: Any) -> list[int]:
            found = self.admin.list_offsets(wanted, isolation_level=level, request_timeout=60)
            return [found[part].result().offset for part in wanted]

        written = ends(IsolationLevel.READ_UNCOMMITTED)
        return any(map(operator.lt, ends(IsolationLevel.READ_COMMITTED), written))

    def configure_topic(self, name: str, setting: str, value: object) -> None:
        entry = ConfigEntry(setting, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", name, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result(60)
        wait_for(lambda: self.topic_config(name)[setting] == str(value), f"{setting} of {name}")

    def topic_config(self, name: str) -> dict[str, str]:
        resource = ConfigResource("topic", name)
        entries = self.admin.describe_configs([resource])[resource].result(60)
        return {setting: entry.value for setting, entry in entries.items()}

    def add_partitions(self, name: str, total: int) -> None:
        self.admin.create_partitions([NewPartitions(name, total)])[name].result(60)
        wait_for(lambda: self.topics()[name] == total, f"{total} partitions of {name}")

    def _read_to_end(self, parts: list[Any], isolation: str) -> Iterator[Any]:
        settings = {
            "group.id": "harness",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "isolation.level": isolation,
            "fetch.wait.max.ms": 5,
            "fetch.error.backoff.ms": 20,
            "fetch.queue.backoff.ms": 10,
        }
        consumer: Any = Consumer(self.client_settings(settings))
        try:
            consumer.assign(parts)
            unfinished = {(part.topic, part.partition) for part in parts}
            while unfinished:
                message = consumer.poll(60)
                if message is None:
                    raise TimeoutError(f"no end of {sorted(unfinished)} in sight")
                if message.error() is None:
                    yield message
                elif message.error().code() == KafkaError._PARTITION_EOF:
                    unfinished.discard((message.topic(), message.partition()))
                else:
                    raise KafkaException(message.error())
        finally:
            consumer.close()


def _security(login: Login | None, certificates: Certificates | None) -> dict[str, object]:
    settings: dict[str, object] = {}
    if login:
        module = "org.apache.kafka.common.security.plain.PlainLoginModule"
        settings["sasl.enabled.mechanisms"] = "PLAIN"
        settings["plain.sasl.jaas.config"] = f'{module} required user_{login[0]}="{login[1]}";'
    if certificates:
        settings["ssl.keystore.type"] = "PEM"
        settings["ssl.keystore.location"] = certificates.server_file
    return {f"listener.name.secure.{name}": value for name, value in settings.items()}
