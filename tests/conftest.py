"""Gives every test the same environment, and ends what it leaves running."""

import os
import re
import tempfile
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support import processes  # noqa: E402

# Each of these changes what ebpfprof does, or where it connects.
OUTSIDE_SETTINGS = re.compile(r"(SUDO|DD|OTEL|DEBUGINFOD)_.*|EBPFPROF_(?!DEV_).*")


def pytest_configure():
    for name in list(filter(OUTSIDE_SETTINGS.fullmatch, os.environ)):
        del os.environ[name]
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    os.umask(0o022)


@pytest.fixture(autouse=True, scope="module")
def _end_processes_of_module():
    with processes.scope():
        yield


@pytest.fixture(autouse=True)
def _end_processes_of_test():
    with processes.scope():
        yield


@pytest.fixture
def public_path():
    """Like tmp_path, but any user may read and write there."""
    with tempfile.TemporaryDirectory(prefix="ebpfprof-test-") as folder:
        Path(folder).chmod(0o777)
        yield Path(folder)
