"""Kafka Connect, with the MongoDB Kafka connector and Debezium in it."""

import json
import os
import re
from collections.abc import Mapping
from typing import Any
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

from harness.kafka import QUICK_JVM, java_command
from harness.ports import address_of
from harness.process import Process
from harness.service import START_SECONDS, Service
from harness.waiting import wait_for

MONGODB_CONNECTOR = "com.mongodb.kafka.connect.MongoSourceConnector"
DEBEZIUM = "io.debezium.connector.mongodb.MongoDbConnector"
STRING_CONVERTER = "org.apache.kafka.connect.storage.StringConverter"
JSON_CONVERTER = "org.apache.kafka.connect.json.JsonConverter"

# Debezium's messages as most people have them: JSON without a schema in each.
PLAIN_JSON = {
    "key.converter": JSON_CONVERTER,
    "value.converter": JSON_CONVERTER,
    "key.converter.schemas.enable": "false",
    "value.converter.schemas.enable": "false",
}

_JARS = {MONGODB_CONNECTOR: "MONGODB_CONNECTOR_JARS", DEBEZIUM: "DEBEZIUM_JARS"}
# What Kafka's own connect-standalone.sh and kafka-run-class.sh give a worker.
_AS_SHIPPED = (
    *("-Xms256M", "-Xmx2G", "-server", "-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
    *("-XX:InitiatingHeapOccupancyPercent=35", "-XX:+ExplicitGCInvokesConcurrent"),
    "-XX:MaxInlineLevel=15",
)
_TIMEOUT_SECONDS = 300


class Connect(Service):
    """One standalone worker.

    It starts quickly and runs slowly, unless it is `optimised`.
    """

    def __init__(
        self,
        brokers: str,
        plugins: tuple[str, ...] = (MONGODB_CONNECTOR, DEBEZIUM),
        *,
        optimised: bool = False,
    ) -> None:
        super().__init__()
        self._brokers = brokers
        self._plugins = plugins
        self._java_options = _AS_SHIPPED if optimised else QUICK_JVM
        self._http = build_opener(ProxyHandler({}))

    def start(self) -> None:
        self.process = Process(self._command, self._folder / "worker.log")
        self.process.wait_for_log("Kafka Connect started", START_SECONDS)

    def call(self, method: str, path: str, body: object = None) -> Any:
        data = None if body is None else json.dumps(body).encode()
        request = Request(
            self.url + path, data, {"Content-Type": "application/json"}, method=method
        )
        try:
            with self._http.open(request, timeout=_TIMEOUT_SECONDS) as reply:
                return json.loads(reply.read() or "null")
        except HTTPError as error:
            error.add_note(error.read().decode())
            raise

    def create(self, name: str, config: Mapping[str, Any]) -> None:
        """Does not wait for its task."""
        self.call("POST", "/connectors", {"name": name, "config": config})

    def check(self, name: str) -> None:
        """Raises the error with which the connector or its task has failed."""
        status = wait_for(
            lambda: self.call("GET", f"/connectors/{name}/status"), name, tolerate=(HTTPError,)
        )
        for part in (status["connector"], *status["tasks"]):
            if part["state"] == "FAILED":
                raise ChildProcessError(f"the connector {name} failed:\n{part['trace']}")

    def stop_connector(self, name: str) -> None:
        """Returns once its task has ended, and so has saved its offset."""

        def has_stopped() -> bool:
            status = self.call("GET", f"/connectors/{name}/status")
            return status["connector"]["state"] == "STOPPED" and not status["tasks"]

        self.call("PUT", f"/connectors/{name}/stop")
        wait_for(has_stopped, f"the connector {name} to stop", _TIMEOUT_SECONDS, interval=0.2)

    def offsets(self, name: str) -> list[Any]:
        return list(self.call("GET", f"/connectors/{name}/offsets")["offsets"])

    def delete(self, name: str) -> None:
        self.call("DELETE", f"/connectors/{name}")

    def _prepare(self) -> None:
        folder = self._folder = self._temporary_folder()
        self.url = f"http://{address_of(self._reserve_port())}"
        (folder / "plugins").mkdir()
        for plugin in self._plugins:
            (folder / "plugins" / plugin).symlink_to(os.environ[_JARS[plugin]])
        settings = {
            "bootstrap.servers": self._brokers,
            "listeners": self.url,
            "plugin.path": folder / "plugins",
            "key.converter": STRING_CONVERTER,
            "value.converter": STRING_CONVERTER,
            "offset.storage.file.filename": folder / "offsets",
            "offset.flush.timeout.ms": 60_000,
            "task.shutdown.graceful.timeout.ms": 60_000,
            "metric.reporters": "",
            "producer.enable.metrics.push": "false",
            "admin.enable.metrics.push": "false",
        }
        file = folder / "worker.properties"
        file.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        main = "org.apache.kafka.connect.cli.ConnectStandalone"
        options = (*self._java_options, f"-Djava.io.tmpdir={folder}")
        self._command = [*java_command(os.environ["CONNECT_JARS"], main, options), str(file)]


def version_of(plugin: str) -> str:
    """From the name of its jar."""
    names = " ".join(os.listdir(os.environ[_JARS[plugin]]))
    return str(re.findall(r"(?:mongo-kafka-connect|connector-mongodb)-(\d+\.\d+\.\d+)", names)[0])
