"""Runs tests/topics, which needs a broker."""

import os
import re
import subprocess
from pathlib import Path


def test_the_adapters_keep_the_contract_of_the_port(kafka):
    program = Path(os.environ["STORE_TESTS"]).with_name("topic_tests")
    outcome = subprocess.run(
        [program, "--gtest_brief=1"],
        env=os.environ | {"KAFKA_BROKERS": kafka.address},
        capture_output=True,
        text=True,
        timeout=600,
        check=False,
    )
    assert outcome.returncode == 0, outcome.stdout[-6000:] + outcome.stderr[-2000:]
    assert re.search(r"PASSED.* [1-9]\d* test", outcome.stdout)
