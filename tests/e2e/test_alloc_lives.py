"""Allocations across a process's life, and what is said of those that could not be seen."""

import shutil
import signal

import pytest

from support.go import build_go
from support.paths import runtime
from support.processes import Process
from support.profiler import Profiler, profile
from support.workloads import build

# Of each site in lives.c. Its blocks are larger than the interval, so all are sampled.
BYTES = 100 * 8192
EVERY_BLOCK = ("-e", "alloc", "--alloc-interval", "4K", "--log-level", "debug")
# Older kernels have no multi-links, and tie each probe to a perf event.
LINKS = {"multi-links": {}, "perf-events": {"EBPFPROF_DEV_WITHOUT": "multi-uprobes"}}
# Those are slow to remove.
MOSTLY_MULTI = ["multi-links", pytest.param("perf-events", marks=pytest.mark.slow)]


class Life:
    def __init__(self):
        self.process = Process(build("lives.c")).wait_for("done")
        self.profiler = None

    def profile(self, *options, env=None):
        self.profiler = Profiler(*EVERY_BLOCK, *options, "-p", self.process.pid, env=env)

    def do(self, *commands):
        for command in commands:
            count = self.process.stdout.count("done")
            self.process.send(f"{command}\n")
            self.process.wait_for("done", count + 1)

    def do_until_probed(self, command):
        count = self.profiler.stderr.count(" probes in ")
        self.do(command)
        self.profiler.wait_for(" probes in ", count + 1)

    def do_unwatched(self, command):
        """The profiler meets the outcome, and none of the states on the way."""
        self.profiler.signal(signal.SIGSTOP)
        self.profiler.wait_for_state("T")
        self.do(command)
        self.profiler.signal(signal.SIGCONT)

    def exec(self):
        count = self.profiler.stderr.count(" probes in ")
        self.do_unwatched("exec")
        self.profiler.wait_for(" probes in ", count + 1)


def totals(stacks):
    return [stacks.containing(site).total for site in ("first", "second", "third")]


def missed(run):
    return {cause: count for cause, count in run.stats["alloc_missed"].items() if count}


@pytest.mark.parametrize("links", MOSTLY_MULTI)
def test_a_process_whose_main_thread_has_ended_is_probed(links):
    life = Life()
    life.do("end-main")
    life.process.wait_for_state("Z")
    life.profile(env=LINKS[links])

    life.do("first")
    run = life.profiler.stop()

    assert totals(run.stacks) == [BYTES, 0, 0]
    assert not missed(run)
    assert "none lost" in run.stderr


@pytest.mark.sanitized
@pytest.mark.parametrize("links", LINKS)
def test_probes_outlive_each_thread_and_count_once(links):
    life = Life()
    life.profile(env=LINKS[links])

    life.do("first")
    life.do_until_probed("end-main")
    life.do("second")
    life.do_until_probed("end-thread")
    life.do("third")
    run = life.profiler.stop()

    assert totals(run.stacks) == [BYTES] * 3
    assert missed(run) == {"main-thread": 1}


@pytest.mark.parametrize("links", MOSTLY_MULTI)
def test_probes_outlive_an_exec_by_another_thread_than_the_main_one(links):
    life = Life()
    life.profile(env=LINKS[links])

    life.do("first")
    life.exec()
    life.do("second")

    assert totals(life.profiler.stop().stacks) == [BYTES, BYTES, 0]


@pytest.mark.sanitized
def test_blocks_from_before_an_exec_are_not_in_use():
    life = Life()
    life.profile("--inuse")

    life.do("first")
    life.exec()
    life.do("second")
    run = life.profiler.stop()

    assert totals(run.events["alloc"]) == [BYTES, BYTES, 0]
    assert totals(run.events["inuse"]) == [0, BYTES, 0]


def test_a_child_frees_neither_its_parents_blocks_nor_those_of_its_pids_last_owner():
    life = Life()
    life.profile("--inuse")

    life.do("first")
    life.do_until_probed("fork")
    life.do("free", "second", "exit")
    life.profiler.wait_for("its probes are gone")
    # It begins as the last child did, so it is given the same addresses.
    life.do_until_probed("fork-with-last-pid")
    life.do("free", "third", "free", "third")
    run = life.profiler.stop()

    assert totals(run.events["alloc"]) == [BYTES, BYTES, 2 * BYTES]
    assert totals(run.events["inuse"]) == [BYTES] * 3


def test_children_that_end_before_their_probes_are_counted_and_said():
    life = Life()
    life.profile()

    life.do("second")
    life.do_unwatched("short-children 20")
    run = life.profiler.stop()

    assert totals(run.stacks) == [0, BYTES, 0]
    assert missed(run) == {"short-process": 20}
    assert "ended before their probes were set (20 processes)" in run.stderr
    assert "none lost" not in run.stderr


def test_a_child_and_a_library_that_are_probed_late_are_counted():
    life = Life()
    life.profile()

    life.do_until_probed("dlopen libmimalloc.so")
    life.do_until_probed("fork")
    life.do("first")
    run = life.profiler.stop()

    assert totals(run.stacks) == [BYTES, 0, 0]
    assert run.stats["alloc_missed"]["late-process"] == 1
    assert run.stats["alloc_missed"]["late-file"] >= 1
    assert "an allocator that came by dlopen or exec" in run.stderr


def test_a_command_that_the_loader_runs_is_probed_from_its_start():
    command = ["ld.so", "--argv0", "objects", "--inhibit-cache", build("allocate_objects.cc")]
    run = profile(*EVERY_BLOCK, "--", *command)

    assert run.stacks.containing("from_new").total == 2000 * 4096
    assert missed(run) == {}


def test_a_command_whose_allocator_was_not_foreseen_is_no_late_process(tmp_path):
    (tmp_path / "launcher").symlink_to(shutil.which("ld.so"))
    profiler = Profiler(*EVERY_BLOCK, "--", tmp_path / "launcher", build("lives.c"))
    profiler.wait_for(" probes in ")

    # A command inherits an ignored SIGINT, as under a shell's `&`.
    causes = missed(profiler.stop(signal.SIGTERM, status=128 + signal.SIGTERM))
    # That line comes just before the test of whether the process has outlived the probing.
    assert causes in ({"late-file": 1}, {"short-process": 1})


@pytest.mark.slow
def test_processes_beyond_the_limit_are_counted():
    life = Life()
    life.do("idle-children 259")
    life.profile("--children")

    life.profiler.wait_for("in only 256 processes")
    assert missed(life.profiler.stop())["process-limit"] == 4


@pytest.mark.parametrize(
    ("heap", "command"),
    [
        ("Go's heap", lambda: [build_go("stacks"), "--help"]),
        ("the Java heap", lambda: [runtime("jdk-21", "java"), "-version"]),
        ("Python's objects", lambda: [runtime("python-3.12", "python3"), "-c", "pass"]),
        (
            "the allocator of a stripped static program",
            lambda: [build("lives.c", "-static", "-s")],
        ),
        (
            "the jemalloc in a stripped program",
            lambda: [
                build("lives.c", "-s", "-l:libjemalloc_pic.a", "-lm", "-Wl,--exclude-libs,ALL")
            ],
        ),
    ],
    ids=["go", "java", "python", "static", "jemalloc"],
)
def test_a_heap_that_no_probe_reaches_is_named_with_the_cure(heap, command):
    run = profile("-e", "alloc", "--", *command(), status=None)

    (line,) = (line for line in run.stderr.splitlines() if line.startswith(f"Not seen: {heap}"))
    assert "-e rss" in line
    assert run.stats["alloc_missed"]["hidden-heap"] >= 1
    assert "idle" not in run.stderr
    assert "none lost" not in run.stderr
