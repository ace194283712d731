"""Interpreters' objects are read through the page tables, wherever they lie."""

import os
import re
from pathlib import Path

import pytest

from support import WORKLOADS, Profiler, build
from support.expect import assert_all
from support.interpreters import assert_agrees, own_backtrace, sample_with_lines, start
from support.kernel import KERNEL_RELEASE
from support.runtimes import generated, wait_for_cpu_time

READS_DIRECTLY = os.uname().machine == "x86_64" and KERNEL_RELEASE >= (6, 2)


def impostor(place):
    return start(build("python/impostor.c", "-DMINOR=12", "-DPROGRAM", "-rdynamic"), place)


def kilobytes(process, field):
    """Of the mapping that has the impostor's objects."""
    address = int(re.search(r"area (\w+)", process.stdout)[1], 16)
    maps = Path(f"/proc/{process.pid}/smaps").read_text()
    return int(re.search(rf"^{address:x}-.*?^{field}: +(\d+)", maps, re.M | re.S)[1])


def sample_and_count_touched(process, **options):
    """A read of the process's own addresses marks their pages as used; a direct one does not."""
    profiler = Profiler("-F", 1999, "--no-inline", "-p", process.pid, **options)
    # The names are sent once, and by the helper.
    wait_for_cpu_time(process.pid, 0.1)
    # The first clears the marks, and the second the processor's copies of them.
    for request in "14":
        Path(f"/proc/{process.pid}/clear_refs").write_text(request)
    wait_for_cpu_time(process.pid, 0.1)
    touched = kilobytes(process, "Referenced")
    assert_all(
        profiler.stop().stacks, lambda stack: generated(stack) == ["honest"] and not stack.truncated
    )
    return touched


@pytest.mark.parametrize(
    "place", ["in-own-memory", "in-shared-memory", "in-a-huge-page", "across-8", "across-40"]
)
def test_a_sample_touches_no_page_of_the_process(place):
    process = impostor(place)
    touched = sample_and_count_touched(process)
    assert (touched == 0) == READS_DIRECTLY
    if place == "in-a-huge-page":
        has_them = "[never]" not in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text()
        assert kilobytes(process, "AnonHugePages") == 2048 * has_them


def test_without_direct_reads_it_touches_them():
    env = {"EBPFPROF_DEV_WITHOUT": "rdonly-cast"}
    assert sample_and_count_touched(impostor("in-own-memory"), env=env) > 0


@pytest.mark.parametrize("as_imported", [0, 1])
def test_a_thousand_functions_on_huge_pages_have_their_own_names_and_lines(as_imported):
    env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "PYTHONMALLOC": "malloc"}
    script = WORKLOADS / "python/calls.py"
    process = start("/usr/bin/python3", script, "distinct", 1000, as_imported, env=env)
    _, samples = sample_with_lines(process.pid, 0.2, "--max-depth", 1100)
    assert_agrees(samples, own_backtrace(process), ["spin", "burn"])
