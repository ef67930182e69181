"""Processes that share a target, at the level of the sink. The cases are in tests/stores."""

import os
import re
import subprocess

import pytest

from support.kinds.redis_cache import RedisSink, shared_redis

_OWN_SUITES = {
    "mongodb": "SharesInMongo.*",
    "sqlite": "SharesWithCheckpoints.*",
    "redis": "SharesWithCheckpoints.*:SharesInRedis.*",
    "elasticsearch": "SharesInSearch.*",
}


def check_contract(sink):
    settings = sink.settings("")
    environment = os.environ | {
        "MIRROR_TYPE": settings["type"],
        "MIRROR_URL": str(settings.get("uri") or settings.get("url") or settings["path"]),
        "MIRROR_PREFIX": settings["target"],
    }
    suites = f"Shares.*:{_OWN_SUITES[settings['type']]}"
    command = [os.environ["STORE_TESTS"], "--gtest_brief=1", f"--gtest_filter={suites}"]
    outcome = subprocess.run(
        command, env=environment, capture_output=True, text=True, timeout=300, check=False
    )
    assert outcome.returncode == 0, outcome.stdout[-6000:] + outcome.stderr[-2000:]
    assert re.search(r"PASSED.* [1-9]\d* test", outcome.stdout)


@pytest.mark.sinks("mongodb", "standalone", "sqlite", "search")
def test_a_mirror_keeps_the_contract_for_shares(sink):
    check_contract(sink)


def test_redis_keeps_the_contract_for_shares():
    # On a server of its own, since a case makes it evict.
    with shared_redis() as server:
        check_contract(RedisSink(server))
