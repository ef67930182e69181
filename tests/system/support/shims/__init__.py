"""Small libraries that a test preloads into Leafcutter, to stand in for DNS and for a full disk."""

import os
import shutil
import subprocess
from pathlib import Path


def preloading(name: str, folder: Path) -> dict[str, str]:
    """Compiles NAME.c into `folder`, and returns the environment that preloads it."""
    library = folder / f"{name}.so"
    compiler = shutil.which(f"{os.uname().machine}-conda-linux-gnu-cc") or "cc"
    source = Path(__file__).with_name(f"{name}.c")
    subprocess.run([compiler, "-shared", "-fPIC", "-o", library, source, "-ldl"], check=True)
    environment = {"LD_PRELOAD": str(library)}
    # The loader only complains about a library that it cannot use, and goes on without it.
    trial = [os.environ["LEAFCUTTER"], "--version"]
    tried = subprocess.run(trial, env=os.environ | environment, capture_output=True, check=True)
    assert not tried.stderr, tried.stderr
    return environment
