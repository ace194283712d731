"""-e rss and -e faults. The truth is what /proc/PID/status and getrusage tell the workload."""

import contextlib
import re
import shutil
import signal
from collections import namedtuple

import pytest

from support import EBPFPROF, WORKLOADS, Process, Profiler, build, ebpfprof, parse_folded, profile
from support.go import build_go
from support.hotspot import SYSTEM, java
from support.stalls import Mount
from support.terminal import Terminal

MIB = 1 << 20
STEP = 16 * MIB
BLOCK = 128 << 10
UNATTRIBUTED = "[not attributed]"
ANONYMOUS, FILE, SHARED = "[anonymous]_[k]", "[file]_[k]", "[shared]_[k]"
NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
TWO_CAPABILITIES = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]

# What each step of grow.c leaves resident.
KEPT = {
    "leaks": ANONYMOUS,
    "leaks_blocks": ANONYMOUS,
    "leaks_huge_pages": ANONYMOUS,
    "remaps": ANONYMOUS,
    "populates": ANONYMOUS,
    "reads_file": ANONYMOUS,
    "copies_file": ANONYMOUS,
    "shares": SHARED,
    "maps_file": FILE,
}
NOT_KEPT = ["unmaps", "shrinks_heap", "reads_zeros", "reads_huge_zeros", "discards"]
NOT_KEPT += ["rereads_huge_pages"]

Usage = namedtuple("Usage", "anonymous file shared minor major")


class Target(Process):
    def __init__(self, *command, **options):
        super().__init__(*(command or [build("grow.c")]), **options)
        self._answers = 0
        self._await(1)

    def _await(self, count):
        self._answers += count
        self.wait_for("\n", self._answers)

    def take(self, *steps):
        """Returns how much its usage has changed."""
        before = self.usage()
        self.send("".join(f"{step}\n" for step in steps))
        self._await(len(steps))
        return Usage(*(a - b for a, b in zip(self.usage(), before, strict=True)))

    def usage(self):
        return Usage(*map(int, self.stdout.splitlines()[-1].split()[1:]))


@pytest.fixture
def with_file(tmp_path):
    """A target whose file is on FUSE: another file system might keep it in memory."""
    (tmp_path / "file").write_bytes(bytes(STEP))
    with contextlib.closing(Mount(tmp_path / "fuse", {"file": tmp_path / "file"})) as mount:
        yield Target(env={"GROW_FILE": mount.path / "file"})


def about(size, blocks=3):
    """A range's first and last block may count or not. So may a page of its stack or its code."""
    return pytest.approx(size, abs=blocks * BLOCK)


def held(stacks, step, kind=ANONYMOUS):
    return stacks.containing(step).containing(kind).total


def assert_each_step_is_right(stacks):
    for step, kind in KEPT.items():
        assert held(stacks, step, kind) == about(STEP), step
    for step in NOT_KEPT:
        assert held(stacks, step) == about(0), step


@pytest.mark.quick
@pytest.mark.sanitized
@pytest.mark.parametrize("end", ["lives", "exits", "is killed"])
def test_what_is_still_resident_belongs_to_its_first_touch(with_file, end):
    target = with_file
    target.take("leaks_huge_pages", "shares")
    profiler = Profiler("-e", "rss", "-p", target.pid)
    grown = target.take(*KEPT, *NOT_KEPT)
    if end == "exits":
        target.popen.stdin.close()
    elif end == "is killed":
        target.signal(signal.SIGKILL)
    run = profiler.stop() if end == "lives" else profiler.finish()
    assert_each_step_is_right(run.stacks)
    for kind, real in {ANONYMOUS: grown.anonymous, FILE: grown.file, SHARED: grown.shared}.items():
        assert run.stacks.containing(kind).total == pytest.approx(real, rel=0.1)
    assert run.stats["rss_growth_bytes"] == pytest.approx(sum(grown[:3]), rel=0.05)
    assert run.stats["lost"] == 0
    in_read = run.stacks.containing("reads_file").where(lambda stack: len(stack.kernel) > 1)
    assert in_read.containing(ANONYMOUS).total == about(STEP)


def test_perfs_fault_events_give_the_same_answers(with_file):
    profiler = Profiler("-e", "rss", "-p", with_file.pid, env={"EBPFPROF_DEV_WITHOUT": "vma-locks"})
    with_file.take(*KEPT, *NOT_KEPT)
    assert_each_step_is_right(profiler.stop().stacks)


@pytest.mark.parametrize("written", [4096, STEP], ids=["by pages", "at once"])
def test_each_fault_has_the_pages_of_a_file_that_it_mapped(tmp_path, written):
    """A file system that has large folios makes them as large as the writes."""
    with (tmp_path / "file").open("wb", buffering=0) as file:
        for _ in range(STEP // written):
            file.write(bytes(written))
    target = Target(env={"GROW_FILE": tmp_path / "file"})
    profiler = Profiler("-e", "rss", "-p", target.pid)
    grown = {step: target.take(step) for step in ("maps_even_stripes", "maps_odd_stripes")}
    stacks = profiler.stop().stacks
    for step, real in grown.items():
        # Folios may end inside a block at each of 32 borders: the standard deviation is 2.8 blocks.
        assert stacks.containing(step).total == about(real.file + real.shared, 13), step


@pytest.mark.parametrize("ends", [False, True], ids=["lives", "exits"])
def test_pages_that_mlock_maps_do_not_go_to_a_fault_that_could_have(with_file, ends):
    profiler = Profiler("-e", "rss", "-p", with_file.pid)
    grown = with_file.take("maps_cold_file", "locks_file")
    if ends:
        with_file.popen.stdin.close()
    stacks = (profiler.finish() if ends else profiler.stop()).stacks
    assert held(stacks, "maps_cold_file", FILE) == about(0)
    assert stacks.containing(FILE).total == pytest.approx(grown.file, rel=0.1)


def test_a_stack_that_grows_is_anonymous_memory():
    run = profile("-e", "rss", "--", build("grow.c"), "grows_stack")
    assert held(run.stacks, "grows_stack") == about(STEP // 4)


def test_a_second_touch_replaces_the_first_and_a_copy_is_no_growth():
    steps = ["discards", "touches_again", "leaks", "copies_on_write"]
    run = profile("-e", "rss", "--", build("grow.c"), *steps)
    assert [held(run.stacks, step) for step in steps] == [about(n * STEP) for n in (0, 1, 1, 0)]


@pytest.mark.parametrize("first", ["reads_zeros", "reads_huge_zeros", "frees_lazily"])
def test_a_page_counts_once_it_is_written(first):
    run = profile("-e", "rss", "--", build("grow.c"), first, "touches_again")
    # Nothing tells of a write to a page that the kernel has not taken back yet.
    owner = first if first == "frees_lazily" else "touches_again"
    assert held(run.stacks, owner) == about(STEP)
    assert run.stacks.containing(ANONYMOUS).total == pytest.approx(STEP, rel=0.1)


def test_the_summary_has_the_real_growth_beside_what_has_a_stack():
    target = Target()
    profiler = Profiler("-e", "rss", "-p", target.pid)
    grown = target.take("leaks", "locks", "frees_lazily")
    run = profiler.stop()
    assert held(run.stacks, "frees_lazily") == about(0)
    assert held(run.stacks, UNATTRIBUTED) == pytest.approx(STEP, rel=0.1)
    real, attributed = re.search(r"\+(\S+) MiB +(\S+) MiB +anonymous", run.stderr).groups()
    assert float(real) * MIB == pytest.approx(grown.anonymous, rel=0.05)
    assert float(attributed) * MIB == about(STEP, 4)
    lazy = re.search(r"(\S+) MiB of that growth was given back by MADV_FREE", run.stderr)[1]
    assert float(lazy) * MIB == about(STEP)


def test_exec_ends_a_programs_growth_and_a_child_has_its_own():
    run = profile("-e", "rss", "--", build("grow.c"), "shares", "spawns", "execs")
    assert held(run.stacks, "shares", SHARED) == 0
    assert held(run.stacks, "leaks") == about(STEP)
    assert held(run.stacks, "leaks_blocks") == about(STEP)
    assert run.stats["rss_growth_bytes"] < 2.5 * STEP


def test_the_errors_of_forked_processes_cancel():
    run = profile("-e", "rss", "--", build("grow.c"), "forks")
    # Each child's half block counts twice or not at all: the standard deviation is 1 MiB.
    assert held(run.stacks, "forks") == pytest.approx(STEP, abs=6 * MIB)


def test_a_sidecar_with_two_capabilities_has_stacks_and_spends_nothing_on_reserved_addresses(
    public_path,
):
    program, grow = (shutil.copy(file, public_path) for file in (EBPFPROF, build("grow.c")))
    prefix = ["unshare", "--pid", "--fork", "--mount-proc", *NOBODY, *TWO_CAPABILITIES]
    command = ["--", grow, "reserves", "leaks", "unmaps"]
    run = profile("-e", "rss", "--memory-limit", "64M", *command, prefix=prefix, program=program)
    assert held(run.stacks, "leaks") == about(STEP)
    assert held(run.stacks, "unmaps") == about(0)
    assert run.stats["lost"] == 0


def test_the_whole_system_is_seen_by_a_user_with_two_capabilities(public_path):
    program = shutil.copy(EBPFPROF, public_path)
    target = Target(*NOBODY, shutil.copy(build("grow.c"), public_path))
    # As another user, it may not read the target's pagemap.
    prefix = ["setpriv", "--reuid=65533", "--regid=65533", "--clear-groups", *TWO_CAPABILITIES]
    options = {"prefix": prefix, "program": program, "judged": False}
    profiler = Profiler("-e", "rss", "--split-by", "pid", **options)
    target.take("leaks", "unmaps", "shares")
    stacks = profiler.stop().stacks.of(f"grow ({target.pid})")
    assert stacks.containing(ANONYMOUS).total == pytest.approx(STEP, rel=0.1)
    assert stacks.containing(SHARED).total == about(STEP)
    assert held(stacks, UNATTRIBUTED, SHARED) == 0


def test_each_interval_has_all_that_is_resident_at_its_end(tmp_path):
    target = Target()
    output = ["-o", tmp_path / "{time}.pb.gz", "--interval", "1s"]
    agent = Process(EBPFPROF, "-e", "rss", "-p", target.pid, *output)
    agent.wait_for("profiling")
    target.take("leaks")
    agent.wait_for("interval: ", agent.stderr.count("interval: ") + 2)
    target.take("shares", "discards")
    agent.signal(signal.SIGINT)
    assert agent.wait() == 0
    *_, earlier, last = sorted(tmp_path.glob("*.pb.gz"))
    before, after = (
        parse_folded(ebpfprof("report", file, "-o", "-").stdout) for file in (earlier, last)
    )
    assert held(before, "leaks") == held(after, "leaks") == about(STEP)
    assert held(after, "shares", SHARED) == about(STEP)
    assert held(after, "discards") == about(0)


def test_top_counts_what_is_resident_once_however_often_it_refreshes(public_path):
    target, terminal = Target(), Terminal(public_path)
    terminal.run(EBPFPROF, "top", "-e", "rss", "-p", target.pid, "-o", "out.folded")
    terminal.wait_for(" pages, none cut")
    for step in ("leaks", "shares"):
        target.take(step)
        terminal.wait_for(f" {step} ")
    terminal.press("q")
    terminal.wait_for_shell()
    assert held(parse_folded((public_path / "out.folded").read_text()), "leaks") == about(STEP)


def test_report_and_diff_read_both_events(tmp_path):
    files = [tmp_path / "before.pb.gz", tmp_path / "after.pb.gz"]
    for file, steps in zip(files, [["leaks"], ["leaks", "shares", "locks"]], strict=True):
        pages = "-o", tmp_path / "page.html", "-o", tmp_path / "firefox.json"
        run = profile("-e", "rss,faults", "-o", file, *pages, "--", build("grow.c"), *steps)
    for event, stacks in run.events.items():
        again = parse_folded(ebpfprof("report", files[1], "-e", event, "-o", "-").stdout)
        assert set(again) == set(stacks)
        folded = tmp_path / "nameless.folded"
        folded.write_text("".join(f"{';'.join(s.fields)} {s.value}\n" for s in stacks))
        heading = {"rss": "Most resident growth", "faults": "Most page faults"}[event]
        assert heading in ebpfprof("report", folded).stdout
    assert re.search(r"\+1[56]\.\d MiB.* shares", ebpfprof("diff", "-e", "rss", *files).stdout)


@pytest.mark.parametrize(
    ("command", "frame"),
    [
        (lambda: ["/usr/bin/python3", WORKLOADS / "python/buffers.py"], "leak_[j]"),
        (lambda: [build_go("buffers")], "main.leak"),
        (lambda: java(SYSTEM, [], "Buffers"), "com.example.Buffers.leak_[j]"),
    ],
    ids=["python", "go", "java"],
)
def test_a_leak_of_large_buffers_is_found_in_any_language(command, frame):
    target = Process(*command()).wait_for("ready")
    profiler = Profiler("-e", "rss", "-p", target.pid)
    target.send()
    target.wait_for("done")
    stacks = profiler.stop().stacks
    assert stacks.containing(frame).total == pytest.approx(64 * MIB, rel=0.1)
    assert stacks.containing("borrow_[j]").total < MIB


@pytest.mark.sanitized
def test_faults_add_up_to_the_kernels_count(with_file):
    target = with_file
    profiler = Profiler("-e", "faults", "-p", target.pid)
    counted = target.take("maps_cold_file", *["unmaps"] * 8)
    stacks = profiler.stop().stacks
    assert stacks.containing("[major fault]_[k]").total == counted.major >= 16
    # With 128 samples of each weight, the standard deviation is at most 5.5%.
    assert stacks.containing("[minor fault]_[k]").total == pytest.approx(counted.minor, rel=0.25)
    assert stacks.share(lambda stack: "unmaps" in stack.frames) > 0.9
