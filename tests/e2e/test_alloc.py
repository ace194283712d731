"""Allocations by call site, on workloads whose true figures are known."""

import os
import re
import resource
import signal
import time
from collections import Counter

import pytest

from support.chance import statistical
from support.containers import Node
from support.expect import (
    assert_complete,
    assert_share,
    has_run,
)
from support.pprof import pprof_top
from support.processes import Process
from support.profiler import Profiler, ebpfprof, profile
from support.workloads import build

SIZE, COUNT = 4096, 4000

ALLOCATORS = {
    "glibc": {},
    "glibc-static": {"flags": ["-static"]},
    "musl": {"compiler": "musl-gcc"},
    "musl-static": {"compiler": "musl-gcc", "flags": ["-static"]},
    "jemalloc": {"flags": ["-ljemalloc"]},
    "jemalloc-static": {"flags": ["-l:libjemalloc_pic.a", "-lm"]},
    "tcmalloc": {"flags": ["-l:libtcmalloc_minimal.so.4"]},
    "mimalloc": {"flags": ["-lmimalloc"]},
}

# Some libraries have one function for both of the last two.
ENTRY_POINTS = {
    "from_malloc": {"malloc"},
    "from_calloc": {"calloc"},
    "from_realloc": {"realloc"},
    "from_posix_memalign": {"posix_memalign"},
    "from_growing": {"malloc", "realloc"},
    "from_aligned_alloc": {"aligned_alloc"},
    "from_memalign": {"memalign", "aligned_alloc"},
}


def linked_with(allocator, source="allocate.c"):
    how = ALLOCATORS[allocator]
    return build(source, "-Wl,--no-as-needed", *how.get("flags", []), compiler=how.get("compiler"))


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_each_entry_point_counts_once_under_its_true_caller(allocator):
    run = profile(
        "-e", "alloc", "--alloc-interval", "8K", "--", linked_with(allocator), "calls", SIZE, COUNT
    )

    for site, names in ENTRY_POINTS.items():
        stacks = run.stacks.containing(site)
        with statistical():
            assert stacks.total == pytest.approx(SIZE * COUNT, rel=0.1), site
        assert {stack.user[-2] for stack in stacks} == {site}
        assert {stack.user[-1] for stack in stacks} <= names
    assert_complete(run.stacks, share=1)


@pytest.mark.parametrize("allocator", ["glibc", "musl", "tcmalloc"])
@pytest.mark.quick
def test_a_leak_tops_what_is_in_use_and_freed_blocks_are_not_there(allocator):
    run = profile(
        "-e", "alloc", "--inuse", "--alloc-interval", "32K", "--", linked_with(allocator), "leak"
    )

    inuse = run.events["inuse"]
    assert inuse.containing("leak").total == 300 << 16
    assert inuse.containing("leak_aligned").total == 300 << 15
    assert not inuse.where(lambda stack: stack.user[-2].startswith("from_"))
    assert run.events["alloc"].containing("from_realloc").total == 1500 << 16
    assert_complete(run.events["alloc"], share=1)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_every_way_out_of_an_allocator_gives_its_block(allocator):
    program = linked_with(allocator, "keep_half.c")
    run = profile("-e", "alloc", "--inuse", "--alloc-interval", 32, "--", program)

    true = {"alloc": Counter(), "inuse": Counter()}
    for site, asked, kept in map(str.split, run.stdout.splitlines()[1:]):
        true["alloc"][site] += int(asked)
        true["inuse"][site] += int(kept)
    assert len(true["alloc"]) == 7
    for event, totals in true.items():
        assert {site: run.events[event].containing(site).total for site in totals} == totals
    assert run.stats["alloc_blocks_unseen"] == 0


NEW = {
    "from_new": "operator new",
    "from_array": "operator new[]",
    "from_nothrow": "operator new",
    "from_aligned": "operator new",
    "leak": "operator new[]",
}


@pytest.mark.parametrize("allocator", ["glibc", "jemalloc", "tcmalloc", "mimalloc"])
def test_operator_new_counts_once_is_followed_and_may_throw(allocator):
    program = linked_with(allocator, "allocate_objects.cc")
    # Debian's mimalloc aborts where it should throw.
    throw = ["throw"] * (allocator != "mimalloc")
    run = profile("-e", "alloc", "--inuse", "--alloc-interval", "4K", "--", program, *throw)

    for site in NEW:
        stacks = run.events["alloc"].containing(site)
        assert stacks.total == 2000 * 4096, site
        assert all(stack.user[-1].startswith("operator new") for stack in stacks)
    inuse = run.events["inuse"]
    assert inuse.containing("leak").total == 2000 * 4096
    assert not inuse.where(lambda stack: stack.user[-2].startswith("from_"))
    assert run.stdout == "caught\n" * len(throw)
    assert run.stats["alloc_stepped_traps"] < 100


@pytest.mark.parametrize("flag", ["-fplt", "-fno-plt", "-static"])
def test_operator_new_takes_one_cheap_trap_and_keeps_its_name(flag):
    program = build("allocate_objects.cc", flag)
    run = profile("-e", "alloc", "--alloc-interval", "4K", "--", program)

    for site, name in NEW.items():
        stacks = run.stacks.containing(site)
        assert stacks.total == 2000 * 4096, site
        assert {tuple(stack.user[-2:]) for stack in stacks} == {(site, name)}
    assert 0 <= run.stats["alloc_traps"] - len(NEW) * 2000 < 100
    assert run.stats["alloc_stepped_traps"] == 0


@pytest.mark.parametrize("kind", ["POOL", "WRAPPER"])
def test_an_operator_new_that_shares_its_helpers_with_the_program_counts_once(kind):
    program = build("own_new.cc", "-foptimize-sibling-calls", f"-D{kind}")
    run = profile("-e", "alloc", "--inuse", "--alloc-interval", "4K", "--", program)

    for event in "alloc", "inuse":
        for site in "from_new", "from_array", "from_calling", "from_jumping":
            assert run.events[event].containing(site).total == 100 * 4096, (site, event)
    assert run.stats["alloc_blocks_unseen"] == 0


@pytest.mark.sanitized
def test_allocators_that_yield_throw_or_jump_are_undisturbed_and_counted():
    program = build("odd_allocators.cc", "-foptimize-sibling-calls")
    run = profile("-e", "alloc", "--inuse", "--alloc-interval", "4K", "--", program)

    assert run.stdout == "500 blocks\n"
    for site, name, known in [
        ("from_fiber", "valloc", 100),
        ("from_throwing", "malloc", 50),
        ("from_pool", "operator new[]", 100),
        ("from_hook", "memalign", 0),
        ("from_loop", "mallocx", 100),
        ("from_product", "calloc", 100),
    ]:
        for event, blocks in ("alloc", 100), ("inuse", known):
            # An exception is allocated too, further in.
            stacks = [stack for stack in run.events[event] if stack.user[-2:-1] == (site,)]
            assert sum(stack.value for stack in stacks) == blocks * 4096, (site, event)
            assert all(stack.user[-1] == name for stack in stacks)
    assert run.stats["alloc_blocks_unseen"] == 150
    assert "--inuse did not see the result of" in run.stderr


@pytest.mark.sanitized
def test_objects_are_estimated_too(tmp_path):
    profile(
        "-e",
        "alloc",
        "--alloc-interval",
        "10K",
        "-o",
        tmp_path / "out.pb.gz",
        "--",
        build("allocate.c"),
        "calls",
        SIZE,
        COUNT,
    )

    _, objects = pprof_top(tmp_path / "out.pb.gz", "alloc_objects")["from_calloc"]
    with statistical():
        assert objects == pytest.approx(COUNT, rel=0.1)


@pytest.mark.sanitized
def test_running_processes_are_probed_and_others_are_not():
    target, bystander = (Process(build("allocate.c"), "fork").wait_for("ready") for _ in range(2))
    profiler = Profiler("-e", "alloc", "--alloc-interval", "4K", "-p", child_of(target.pid))

    for process in (target, bystander):
        process.send()
        process.wait_for("done")
    run = profiler.stop()

    assert run.stacks.containing("from_malloc").total == 2000 * 4096
    assert run.stats["alloc_traps"] < 2100


def child_of(pid):
    with open(f"/proc/{pid}/task/{pid}/children") as children:
        return int(children.read())


@pytest.mark.sanitized
def test_a_descendant_of_the_command_is_probed_soon_after_it_starts():
    command = f"{build('allocate.c')} fork; true"
    profiler = Profiler(
        "-e", "alloc", "--alloc-interval", "4K", "--log-level", "debug", "--", "sh", "-c", command
    )

    profiler.wait_for("ready").wait_for(" probes in ", count=3).send()
    profiler.wait_for("done").popen.stdin.close()

    assert profiler.finish().stacks.containing("from_malloc").total == 2000 * 4096


def test_so_is_one_whose_parent_has_ended_before_the_profiler_hears_of_either():
    target = Process(build("allocate.c"), "daemon").wait_for("waiting")
    options = "--alloc-interval", "4K", "--log-level", "debug"
    profiler = Profiler("-e", "alloc", *options, "-p", target.pid)
    profiler.signal(signal.SIGSTOP)
    os.waitid(os.P_PID, profiler.pid, os.WSTOPPED)
    target.send()
    daemon = re.search(r"pid (\d+)", target.wait_for("orphaned").stdout)[1]
    profiler.signal(signal.SIGCONT)
    profiler.wait_for(f" for process {daemon}: ")
    target.send()
    target.wait_for("done")
    assert profiler.stop().stacks.containing("from_malloc").total == 2000 * 4096


@pytest.mark.sanitized
def test_cpu_samples_see_through_our_probes_and_another_tool_s_return_probes():
    target = Process(build("allocate.c"), "forever").wait_for("alive")
    # With NULL, realloc jumps to malloc, so both have one return address.
    Process(build("set_return_probes.c"), target.pid, "realloc", "malloc").wait_for("probing")
    profiler = Profiler("-F", 4999, "-e", "cpu", "-e", "alloc", "--inuse", "-p", target.pid)
    target.wait_for("alive", count=target.stdout.count("alive") + 20)

    stacks = profiler.stop().events["cpu"]
    # For some of the time, the kernel is halfway through a return probe and the stack is cut.
    assert_complete(stacks, share=0.9)
    assert_share(stacks, lambda stack: has_run(stack, "main", "from_realloc"), 0.85)


@pytest.mark.sanitized
def test_a_target_that_feels_the_probes_is_told_their_measured_cost():
    target = Process(build("allocate.c"), "forever").wait_for("alive")

    profiler = Profiler("-e", "alloc", "-p", target.pid).wait_for("as much as without probes")

    found = re.search(
        r"a measured ([\d.]+) µs each.* need \w+ ([\d.]+) times", profiler.stop().stderr
    )
    assert float(found[1]) > 0
    assert float(found[2]) > 1


def test_probes_that_take_a_descriptor_each_leave_some_for_the_rest_of_the_run():
    target = Process(build("allocate.c"), "daemon").wait_for("waiting")
    env = {"EBPFPROF_DEV_WITHOUT": "multi-uprobes"}
    profiler = Profiler("-e", "alloc", "-p", target.pid, env=env)
    descriptors = f"/proc/{profiler.pid}/fd"
    limit = len(os.listdir(descriptors)) * 4 // 3
    resource.prlimit(profiler.pid, resource.RLIMIT_NOFILE, (limit, limit))

    target.send()
    profiler.wait_for('raise "ulimit -n"')

    assert len(os.listdir(descriptors)) < limit * 0.9
    assert "could not be probed" in profiler.stop().stderr


def test_killing_the_profiler_leaves_the_target_running():
    target = Process(build("allocate.c"), "forever").wait_for("alive")
    profiler = Profiler("-e", "alloc", "--inuse", "-p", target.pid)
    target.wait_for("alive", count=target.stdout.count("alive") + 5)

    profiler.signal(signal.SIGKILL)
    profiler.wait()

    target.wait_for("alive", count=target.stdout.count("alive") + 1000)
    assert target.popen.poll() is None


def test_a_program_without_an_allocator_in_sight_is_told_so():
    run = profile("-e", "alloc", "--", build("allocate.c", "-static", "-s"), "leak")

    assert "No allocator was found" in run.stderr


def test_the_whole_system_is_refused_with_the_reason():
    run = ebpfprof("-e", "alloc", "-d", 1)

    assert run.status == 2
    assert "target" in run.stderr


def test_a_container_s_own_allocator_is_probed(public_path):
    node = Node(public_path)
    try:
        image = node.image({"/app/allocate": build("allocate.c")})
        container = node.run(image, ["/app/allocate", "fork"], "app").wait_for("ready")
        profiler = Profiler(
            "-e", "alloc", "--alloc-interval", "4K", "-p", child_of(container.first_pid())
        )

        container.send()
        container.wait_for("done")
        run = profiler.stop()
    finally:
        node.close()

    assert run.stacks.containing("from_malloc").total == 2000 * 4096
    assert_complete(run.stacks, share=1)


SHOW_MALLOC = """
import ctypes, sys
malloc = ctypes.cast(ctypes.CDLL("libc.so.6").malloc, ctypes.c_void_p).value
for _ in sys.stdin:
    print(ctypes.string_at(malloc, 64).hex(), flush=True)
"""


@pytest.mark.sanitized
def test_the_probes_go_when_the_duration_ends_though_the_command_runs_on():
    def code_of_malloc(process):
        lines = process.stdout.count("\n")
        process.send()
        while process.stdout.count("\n") == lines:
            time.sleep(0.01)
        return process.stdout.split()[-1]

    command = ["/usr/bin/python3", "-c", SHOW_MALLOC]
    untouched = code_of_malloc(Process(*command))
    profiler = Profiler("-e", "alloc", "--inuse", "-d", 3, "--", *command)
    assert code_of_malloc(profiler) != untouched

    profiler.wait_for("Wrote ")
    deadline = time.monotonic() + 30
    while code_of_malloc(profiler) != untouched:
        assert time.monotonic() < deadline
