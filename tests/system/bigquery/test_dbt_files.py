"""What `leafcutter dbt` writes, keeps and refuses. dbt itself does not run here."""

import re

import pytest

from bigquery.dbt_project import DbtProject
from harness.kafka import Kafka
from harness.traffic import RULES, SECRET, RandomWriter
from support.kinds.topics import shared_kafka
from workers.fleet import Fleet

pytestmark = pytest.mark.sinks("bigquery")


@pytest.fixture
def project(mirror, sink):
    return DbtProject(mirror, sink)


def typed_columns(project, model):
    found = re.findall(r"json_as_(\w+)\(.* AS `(\w+)`", project.model(model).read_text())
    return {name: kind for kind, name in found}


def test_columns_are_inferred_after_the_rules_and_without_the_sink(mirror, db, sink, project):
    RandomWriter([db.users], seed=1).populate(30)
    db.users.update_many({}, {"$set": {"scores": {f"{SECRET}@example.com": 1}}})
    db.users.insert_one({"status": "hidden", "only_in_hidden": 1})
    rules = {
        "where": {"status": {"$ne": "hidden"}},
        "pipeline": [{"$set": {"paid": {"$eq": ["$status", "paid"]}}}, {"$unset": "note"}],
        "hash": ["email", "visits"],
        "rename": {"seen": "seen_at"},
    }
    mirror.set_up({"users": RULES | rules})
    project.generate()

    assert typed_columns(project, "users") == {
        "status": "string",
        "email": "string",
        "visits": "string",
        "score": "number",
        "balance": "number",
        "seen_at": "timestamp",
        "address__city": "string",
        "scores": "json",
        "paid": "boolean",
    }
    assert typed_columns(project, "users__cards") == {"last4": "integer"}
    text = str(project.files())
    assert not re.findall(rf"{SECRET}|City|hidden|password|street|\bpin\b", text)
    assert sink.dataset not in sink.emulator.datasets()


def test_exclusions_hold_under_a_collections_new_name(mirror, db, project):
    db.users.insert_one({"name": "Ada", "password": SECRET})
    mirror.set_up({"*": {}, "users": {"exclude": ["password"]}})
    mirror.run_once()
    db.users.rename("people")
    project.generate()
    assert typed_columns(project, "people") == {"name": "string"}


def test_a_misspelt_exclusion_is_refused(mirror, db, project):
    db.users.insert_one({"password": SECRET})
    mirror.set_up({"users": {"exclude": ["pasword"]}})
    assert "pasword" in project.generate(status=2).stderr
    assert not project.folder.exists()


def test_a_column_outlasts_its_sample_but_not_an_exclusion(mirror, db, project):
    db.users.insert_one({"_id": 1, "rare": 1, "name": "Ada", "age": 36})
    db.carts.insert_one({"total": 1})
    project.generate()
    db.users.replace_one({"_id": 1}, {"Name": "Ada", "age": 36.5})
    db.carts.drop()
    project.generate()
    *kept, added = typed_columns(project, "users").items()
    assert kept == [("rare", "integer"), ("name", "string"), ("age", "number")]
    assert re.fullmatch("Name_[0-9a-f]{6}", added[0])
    assert typed_columns(project, "carts") == {"total": "integer"}

    mirror.set_up({"users": {"exclude": ["rare"]}})
    project.generate()
    assert not re.findall(r"\brare\b|carts", str(project.files()))


def test_a_linked_folder_of_models_outlasts_them(mirror, db, project):
    db.users.insert_one({"name": "Ada"})
    db.carts.insert_one({"total": 1})
    project.generate()
    link = project.model("carts").parent
    link.symlink_to(link.rename(mirror.folder / "elsewhere"))
    mirror.set_up({"users": {}})

    assert "stays until you drop it" in project.generate().stdout
    assert link.is_symlink()
    assert list(link.iterdir()) == []


def test_edited_files_are_left_and_the_others_follow(mirror, db, project):
    db.users.insert_one({"name": "Ada"})
    db.carts.insert_one({"total": 1})
    project.generate()
    fresh = project.files()
    assert project.generate().stdout.startswith("0 written")
    assert project.files() == fresh

    edited = [project.model("users"), project.model("carts"), project.folder / "profiles.yml"]
    for path in edited:
        path.write_text(path.read_text() + "\n")
    own = project.folder / "models" / "users" / "mine.sql"
    own.write_text(project.model("users__history").read_text())
    texts = {path: path.read_text() for path in [*edited, own]}
    db.users.insert_one({"age": 36})
    mirror.set_up({"users": {}})
    report = project.generate().stdout

    assert {path: path.read_text() for path in texts} == texts
    assert all(f"left {path.relative_to(mirror.folder)}," in report for path in edited)
    assert project.models() == {"users", "users__latest", "users__history", "carts", "mine"}
    assert "age" in typed_columns(project, "users__history")

    project.model("users").unlink()
    project.generate()
    assert "age" in typed_columns(project, "users")


def test_the_profile_has_the_sinks_access_and_a_dataset_of_its_own(mirror, db, sink, project):
    db.users.insert_one({})
    other = sink.settings() | {"dataset": "other", "location": "EU", "credentials": "missing.json"}
    del other["endpoint"]
    mirror.set_up(more_sinks={"other": other, "local": {"type": "sqlite", "path": "local.db"}})
    assert "copy, other; choose one with --sink" in project.generate(status=2).stderr
    assert "not of type bigquery" in project.generate("--sink", "local", status=2).stderr

    project.generate("--sink", "other")
    expected = {"dataset": "other_dbt", "location": "EU", "method": "service-account"}
    assert project.profile().items() > expected.items()
    assert project.profile()["keyfile"] == str(mirror.folder / "missing.json")


def test_what_cannot_become_a_project_is_refused(mirror, db, project):
    assert "no collection" in project.generate(status=1).stderr
    db.users.insert_one({})
    project.folder.write_text("a file")
    assert "cannot use analytics" in project.generate(status=1).stderr
    mirror.set_up(sinks={"local": {"type": "sqlite", "path": "local.db"}})
    assert "no sink of type bigquery" in project.generate(status=2).stderr


def test_a_workers_file_gives_its_declared_columns(tmp_path, source, db, sink, shared):
    kafka: Kafka = shared(shared_kafka)
    db.users.insert_one({"name": "Ada", "age": 36})
    with Fleet(tmp_path, source.uri(), db, sink, kafka) as fleet:
        fleet.set_up({"users": {"columns": {"age": "integer"}}})
        fleet.capture.run_once()
        project = DbtProject(fleet, sink)
        project.generate()
    fleet.remove_topics()
    assert typed_columns(project, "users") == {"age": "integer"}
