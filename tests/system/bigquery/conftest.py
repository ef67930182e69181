from collections.abc import Iterator

import pytest

from harness.bigquery import BigQueryEmulator


@pytest.fixture
def emulator(shared) -> BigQueryEmulator:
    return shared(BigQueryEmulator)


@pytest.fixture
def dataset(emulator: BigQueryEmulator) -> Iterator[str]:
    """An empty one."""
    name = emulator.create_dataset()
    yield name
    emulator.drop_dataset(name)
