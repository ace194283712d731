"""The functions that only one allocator has, and Julia's heap against Julia's own counts."""

import math
import re
import subprocess
from collections import Counter

import pytest

from support.chance import statistical
from support.folded import without_place
from support.interpreters import read_samples
from support.paths import WORKLOADS, runtime
from support.processes import Process
from support.profiler import Profiler, profile
from support.runtimes import JULIAS
from support.workloads import build

# Of each site in own_functions.c.
BYTES = 40 * 1024
FLAGS = {
    "mimalloc": ["-DMIMALLOC", "-lmimalloc"],
    "jemalloc": ["-DJEMALLOC", "-ljemalloc"],
    "tcmalloc": ["-DTCMALLOC", "-l:libtcmalloc_minimal.so.4"],
}


def assert_each_site_counts_once_and_keeps_half(program):
    run = profile("-e", "alloc", "--inuse", "--alloc-interval", "1K", "--", program)

    sites = run.stdout.split()
    assert sites
    for event, size in (("alloc", BYTES), ("inuse", BYTES // 2)):
        stacks = run.events[event].where(lambda stack: "seed" not in stack.user)
        totals = {
            site: stacks.where(lambda stack, site=site: site in stack.user).total for site in sites
        }
        assert totals == dict.fromkeys(sites, size), event
        assert stacks.where(lambda stack: set(sites) & set(stack.user[:-2])).total == 0
    assert "mi_heap_destroy" not in run.stderr


@pytest.mark.parametrize("allocator", FLAGS)
def test_an_allocators_own_functions_count_once_and_are_followed(allocator):
    assert_each_site_counts_once_and_keeps_half(build("own_functions.c", *FLAGS[allocator]))


def test_a_heap_that_is_freed_whole_is_not_passed_off_as_a_leak():
    program = build("own_functions.c", *FLAGS["mimalloc"])

    run = profile("-e", "alloc", "--inuse", "--", program, "destroy")

    assert run.stats["alloc_heaps_freed"] == 1
    assert "still lists the blocks that mi_heap_destroy freed" in run.stderr


def test_a_jemalloc_with_a_prefix_is_found(tmp_path):
    flags = ["-DJEMALLOC", "-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL"]
    names = [
        f"--redefine-sym={name}=je_{name}"
        for name in ("mallocx", "rallocx", "dallocx", "sdallocx", "free")
    ]
    program = tmp_path / "prefixed"
    subprocess.run(["objcopy", *names, build("own_functions.c", *flags), program], check=True)

    assert_each_site_counts_once_and_keeps_half(program)


def bytes_by_place(file):
    """By each function of the script and its line, with all that it called."""
    totals = Counter()
    for sample in read_samples(file, value=1):
        for place in {
            (without_place(frame.name), frame.line)
            for frame in sample.frames
            if frame.file.endswith("allocates.jl")
        }:
            totals[place] += sample.count
    return totals


@pytest.mark.parametrize(
    "version", [*(pytest.param(old, marks=pytest.mark.slow) for old in JULIAS[:-1]), JULIAS[-1]]
)
def test_julias_allocations_are_as_it_counts_them_and_collected_ones_are_no_leaks(
    version, tmp_path
):
    options = ["--startup-file=no", "--threads=2", WORKLOADS / "julia/allocates.jl"]
    julia = Process(runtime(version, "julia"), *options).wait_for("ready")
    output = ["-o", tmp_path / "{event}.pb.gz"]
    profiler = Profiler(
        "-e", "alloc", "--inuse", "--alloc-interval", "1K", *output, "-p", julia.pid
    )

    julia.send("5000\n")
    julia.wait_for("finished")
    run = profiler.stop()

    allocated, kept = (bytes_by_place(tmp_path / f"{event}.pb.gz") for event in ("alloc", "inuse"))
    truths = re.findall(r"truth (\S+) (\d+) (\d+)", julia.stdout)
    assert len(truths) == 7
    for site, line, size in truths:
        place, truth = (site, int(line)), int(size)
        # A sample stands for 1 KiB at least. Julia does not count its collector's own lists.
        bound = 4.5 * math.sqrt(1024 * truth) + 0.01 * truth
        with statistical():
            assert allocated[place] == pytest.approx(truth, abs=bound), site
            assert kept[place] / truth == pytest.approx(int(site == "kept_buffers"), abs=0.1), site
    assert "which of Julia's objects under 2 KiB are in use" in run.stderr
