"""One OpenSearch node, and a small client of its REST API."""

import http.client
import json
import os
import pwd
import shutil
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

from harness.ports import LOOPBACK, address_of
from harness.process import Process
from harness.service import Service

# Each further module adds to the time that a start takes.
_MODULES = ("analysis-common", "lang-painless", "mapper-extras", "transport-netty4")
_QUICK_JVM = ("-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xss2m")
_AS_USER = (
    "import os, sys; os.setgroups([]); os.setgid(int(sys.argv[2])); os.setuid(int(sys.argv[1]));"
    " os.execv(sys.argv[3], sys.argv[3:])"
)
_LOGGING = """
appender.console.type = Console
appender.console.name = console
appender.console.layout.type = PatternLayout
appender.console.layout.pattern = [%d{ISO8601}][%p][%c{1.}] %m%n
rootLogger.level = warn
rootLogger.appenderRef.console.ref = console
"""


class SearchError(Exception):
    def __init__(self, status: int, body: str) -> None:
        super().__init__(f"{status}: {body[:2000]}")
        self.status = status


class SearchClient:
    """Talks to the node on a loopback `port`."""

    def __init__(self, port: int) -> None:
        self.port = port
        self.address = f"{LOOPBACK}:{port}"
        self.url = f"http://{self.address}"

    def call(self, method: str, path: str, body: Any = None) -> Any:
        """`body` is bytes, or a value to send as JSON. Raises SearchError unless it succeeds."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(http.client.HTTPConnection(LOOPBACK, self.port, timeout=120)) as connection:
            connection.request(method, path, data, {"Content-Type": "application/json"})
            reply = connection.getresponse()
            text = reply.read().decode()
        if reply.status >= 300:
            raise SearchError(reply.status, text)
        return json.loads(text)

    def indexes(self, pattern: str) -> dict[str, Any]:
        """The aliases, mappings and flat settings of each index that a name or an alias gives."""
        return dict(self.call("GET", f"/{pattern}?ignore_unavailable=true&flat_settings=true"))

    def drop(self, pattern: str) -> None:
        for name in self.indexes(pattern):
            self.call("DELETE", f"/{name}")

    def search(self, target: str, query: dict[str, Any]) -> list[str]:
        """The sorted ids of up to 10,000 matches, with every write so far."""
        self.call("POST", f"/{target}/_refresh")
        body = {"query": query, "size": 10_000, "_source": False}
        found = self.call("POST", f"/{target}/_search", body)
        return sorted(hit["_id"] for hit in found["hits"]["hits"])


class OpenSearch(SearchClient, Service):
    """Runs the installation in $OPENSEARCH_PREFIX.

    It keeps its data from one start to the next. Unless `optimised`, the JVM is set
    to start quickly rather than to run fast. `settings` go into opensearch.yml.
    """

    folder: Path

    def __init__(
        self, *, heap_mb: int = 768, optimised: bool = False, settings: dict[str, Any] | None = None
    ) -> None:
        Service.__init__(self)
        SearchClient.__init__(self, self._reserve_port().getsockname()[1])
        self._transport = address_of(self._reserve_port())
        self._jvm_options = [f"-Xms{heap_mb}m", f"-Xmx{heap_mb}m"]
        self._jvm_options += ["-XX:+UseG1GC"] if optimised else _QUICK_JVM
        self._settings = settings or {}

    def start(self) -> None:
        self.process = Process(self._command, self.folder / "server.log", folder=self.folder)
        health = "/_cluster/health?wait_for_status=yellow&timeout=1s"
        self._wait_until(lambda: self.call("GET", health), OSError, SearchError)

    def _prepare(self) -> None:
        self.folder = self._temporary_folder()
        self._command = self._install(Path(os.environ["OPENSEARCH_PREFIX"]))

    def _install(self, prefix: Path) -> list[str]:
        """Returns the command. It runs the JVM itself, since the script starts three more."""
        original, home = prefix / "libexec/opensearch", self.folder
        for part in ("lib", "agent", *(f"modules/{name}" for name in _MODULES)):
            if (original / part).exists():
                shutil.copytree(original / part, home / part, copy_function=_link)
        writable = [home / name for name in ("config", "data", "logs", "plugins", "tmp")]
        for folder in writable:
            folder.mkdir()
        (home / "config/log4j2.properties").write_text(_LOGGING)
        (home / "config/opensearch.yml").write_text(json.dumps(self._all_settings(), indent=1))

        java = [str(prefix / "lib/jvm/bin/java")]
        if os.geteuid() == 0:
            java = self._java_as_nobody(prefix, writable)
        has_agent = (home / "agent").exists()
        return [
            *java,
            *self._jvm_options,
            "-javaagent:agent/opensearch-agent.jar"
            if has_agent
            else "-Djava.security.manager=allow",
            *("-XX:-UsePerfData", "-Djava.awt.headless=true", "-Dfile.encoding=UTF-8"),
            *("-Dlog4j2.disable.jmx=true", "-Dlog4j.shutdownHookEnabled=false"),
            *("-Dio.netty.noUnsafe=true", "-Dio.netty.noKeySetOptimization=true"),
            *("-Djava.locale.providers=SPI,CLDR", f"-Djava.io.tmpdir={home}/tmp"),
            *(f"-Dopensearch.path.home={home}", f"-Dopensearch.path.conf={home}/config"),
            *("-Dopensearch.distribution.type=tar", "-cp", f"{home}/lib/*"),
            "org.opensearch.bootstrap.OpenSearch",
        ]

    def _java_as_nobody(self, prefix: Path, writable: list[Path]) -> list[str]:
        """OpenSearch refuses root, and another user may be unable to reach the installation."""
        nobody = pwd.getpwnam("nobody")
        libraries = self.folder / "runtime"
        shutil.copytree(prefix / "lib/jvm", libraries / "jvm", symlinks=True, copy_function=_link)
        for pattern in ("libz.so*", "libstdc++.so*", "libgcc_s.so*"):
            for library in (prefix / "lib").glob(pattern):
                _link(library.resolve(), libraries / library.name)
        for path in (self.folder, libraries, *writable, *(self.folder / "config").iterdir()):
            os.chown(path, nobody.pw_uid, nobody.pw_gid)
        ids = (str(nobody.pw_uid), str(nobody.pw_gid))
        return [sys.executable, "-c", _AS_USER, *ids, str(libraries / "jvm/bin/java")]

    def _all_settings(self) -> dict[str, Any]:
        return {
            "node.name": "test",
            "discovery.type": "single-node",
            "network.host": LOOPBACK,
            "http.port": self.port,
            "transport.port": self._transport.rpartition(":")[2],
            "cluster.routing.allocation.disk.threshold_enabled": False,
            # It counts garbage, so a small heap trips it at random.
            "indices.breaker.total.use_real_memory": False,
        } | self._settings


def _link(source: str | Path, copy: str | Path) -> None:
    try:
        os.link(source, copy)
    except OSError:
        shutil.copy2(source, copy)
