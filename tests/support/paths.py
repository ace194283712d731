"""Where the tests find the checkout, the profiler and other programs."""

import os
from pathlib import Path

from guests.debian import cache_dir

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / os.environ.get("BUILD", "build")
EBPFPROF = BUILD / "ebpfprof"
WORKLOADS = CHECKOUT / "tests/workloads"


def runtime(name, program):
    """A program from a line of tools/packages/conda.list, such as ("python-3.12", "python3")."""
    path = cache_dir() / "runtimes" / name / "bin" / program
    assert path.exists(), f"{path} is missing: run tools/install-dependencies test"
    return path
