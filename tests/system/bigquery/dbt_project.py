"""The folder that `leafcutter dbt` writes, and real dbt on it."""

import json
import os
from pathlib import Path
from typing import Any

import yaml

from harness.bigquery import path_of
from harness.bigquery_copy import BigQueryCopy
from harness.leafcutter import Leafcutter, Outcome
from harness.process import Process
from support.kinds.bigquery import BigQuerySink


class DbtProject:
    def __init__(self, program: Leafcutter, sink: BigQuerySink) -> None:
        self.folder = program.folder / "analytics"
        self.dataset = f"{sink.dataset}_dbt"
        self._program = program
        self._emulator = sink.emulator

    def generate(self, *options: str, status: int = 0) -> Outcome:
        return self._program.command("dbt", self.folder.name, *options).expect(status)

    def files(self) -> dict[str, str]:
        paths = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path.relative_to(self.folder)): path.read_text() for path in paths}

    def models(self) -> set[str]:
        return {path.stem for path in self.folder.glob("models/*/*.sql")}

    def model(self, name: str) -> Path:
        (path,) = self.folder.glob(f"models/*/{name}.sql")
        return path

    def profile(self) -> dict[str, Any]:
        profiles = yaml.safe_load((self.folder / "profiles.yml").read_text())
        return profiles["leafcutter"]["outputs"]["default"]

    def dbt(self, *arguments: str) -> str:
        """It must succeed, without a warning. Returns its output."""
        # Otherwise dbt would look for Google's default credentials, or for Google.
        profile = self.profile()
        assert (profile["method"], profile["api_endpoint"]) == ("oauth-secrets", self._emulator.url)
        environment = {"DO_NOT_TRACK": "1", "DBT_PROFILES_DIR": str(self.folder)}
        command = [os.environ["DBT"], "--warn-error", "--no-use-colors", *arguments]
        log = self.folder.with_name("dbt.log")
        with Process(command, log, folder=self.folder, environment=environment) as process:
            assert process.wait(600) == 0, process.log[-6000:]
            return process.log

    def artifact(self, name: str) -> Any:
        return json.loads((self.folder / "target" / name).read_text())

    def rows(self, model: str, order: str = "_id") -> list[dict[str, Any]]:
        return self._emulator.query(
            f"SELECT * FROM {path_of(self.dataset, model)} ORDER BY {order}"
        )

    def copy(self, model: str, target: BigQueryCopy) -> BigQueryCopy:
        """A model, for the oracle. It has the keys of the sink's `target`."""

        class Model(BigQueryCopy):
            def mark(self) -> dict[str, Any]:
                return target.mark()

        return Model(self._emulator, self.dataset, model, target.soft_deletes)
