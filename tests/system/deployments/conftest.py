"""Pipelines for a module's own `deployment`, as their source or as their target."""

import secrets

import pytest

from support.kinds import DATABASES
from support.mirror import Mirror
from support.sinks import MongoSink
from support.wide_mirror import WideMirror


def _fresh_name() -> str:
    return f"db{secrets.token_hex(4)}"


@pytest.fixture
def outward(tmp_path, deployment, make_sink):
    """From the deployment into every kind of sink."""
    sinks = {kind: make_sink(kind) for kind in DATABASES}
    with WideMirror(tmp_path, deployment.uri(), deployment.client[_fresh_name()], sinks) as mirror:
        yield mirror


@pytest.fixture
def inward(tmp_path, deployment, source, db):
    """From the shared source into the deployment."""
    sink = MongoSink(deployment, _fresh_name())
    with Mirror(tmp_path, source.uri(), db, sink) as mirror:
        yield mirror
