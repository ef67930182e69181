import pytest

from support.kinds import DATABASES
from support.wide_mirror import WideMirror


@pytest.fixture
def wide_mirror(tmp_path, source, db, make_sink):
    """A module whose faults strike the source or the state makes this its `mirror`."""
    with WideMirror(
        tmp_path, source.uri(), db, {kind: make_sink(kind) for kind in DATABASES}
    ) as wide:
        yield wide
