"""Runs clang-tidy on each C++ file that has changed, with its headers, since it last passed."""

import argparse
import hashlib
import json
import os
import shlex
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent


def compile_command(entry: dict[str, str]) -> list[str]:
    """The compiler and its options, without the input and the output."""
    words = shlex.split(entry["command"])
    return words[: words.index("-o")]


def fingerprint(clang_tidy: str, entry: dict[str, str]) -> str:
    command = compile_command(entry)
    rule = subprocess.check_output([*command, "-MM", entry["file"]], text=True)
    inputs = [Path(word) for word in shlex.split(rule.replace("\\\n", " "))[1:]]
    digest = hashlib.sha256(" ".join([clang_tidy, *command]).replace(str(ROOT), "").encode())
    for path in [ROOT / ".clang-tidy", ROOT / "tests/.clang-tidy", *inputs]:
        digest.update(path.read_bytes())
    return digest.hexdigest()


def passes(clang_tidy: str, passed: Path, entry: dict[str, str]) -> bool:
    receipt = passed / fingerprint(clang_tidy, entry)
    if receipt.exists():
        return True
    compiler, *options = compile_command(entry)
    # Clang must read the standard library that the compiler uses, not its own.
    libgcc, sysroot = (
        subprocess.check_output([compiler, question], text=True).strip()
        for question in ("-print-libgcc-file-name", "-print-sysroot")
    )
    options += [f"--gcc-install-dir={Path(libgcc).parent}", f"--sysroot={sysroot}"]
    result = subprocess.run(
        [clang_tidy, "--quiet", entry["file"], "--", *options],
        capture_output=True,
        text=True,
        check=False,
    )
    if result.returncode == 0:
        receipt.touch()
    else:
        print(result.stdout or result.stderr, flush=True)
    return result.returncode == 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clang_tidy")
    parser.add_argument("build", type=Path)
    parser.add_argument("passed", type=Path, help="folder that remembers what has passed")
    parser.add_argument("only", nargs="*", help="check just the paths that contain one of these")
    arguments = parser.parse_args()
    arguments.passed.mkdir(parents=True, exist_ok=True)
    # Files may have been added since the build folder was configured.
    subprocess.run(["cmake", "--log-level=WARNING", arguments.build], check=True)
    entries = [
        entry
        for entry in json.loads((arguments.build / "compile_commands.json").read_text())
        if any(part in entry["file"] for part in arguments.only or [""])
    ]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(
            pool.map(lambda e: passes(arguments.clang_tidy, arguments.passed, e), entries)
        )
    print(f"clang-tidy: {results.count(False)} of {len(results)} files have findings")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
