"""Workloads that line up with the way we sample still get their true shares and totals."""

import signal
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

from support import Process, Profiler, build, profile
from support.bpf_map import BpfMap
from support.chance import statistical
from support.expect import assert_complete
from support.runtimes import wait_for_cpu_time


def profile_unhindered(*arguments):
    """For results that depend on the command's pace, which other work must not slow."""
    profiler = Profiler(*arguments)
    profiler.set_session_nice(-20)
    return profiler.finish()


# At 49 Hz the ticks drift through 0.382 of a cycle each second: 5.236 s make two whole cycles.
@pytest.mark.parametrize(
    "frequency, cycles, seconds", [(1000, 1000, 1), (991, 1000, 1), (49, 49, 5.236)]
)
def test_work_that_recurs_at_the_sampling_frequency_is_seen_in_every_part(
    frequency, cycles, seconds
):
    stacks = profile("-F", frequency, "--", build("periodic.c"), cycles, seconds).stacks

    shares = [stacks.containing(f"job{number}").total / stacks.total for number in range(4)]
    with statistical():
        assert shares == pytest.approx([0.25] * 4, abs=0.08)
    with statistical():
        assert stacks.total == pytest.approx(frequency * seconds, rel=0.1)


def test_a_low_frequency_gives_the_true_total_on_average():
    """At 1 Hz the clock is 38% too fast, and each run must leave out ticks of its own choosing."""
    target = Process("taskset", "-c", 0, build("deep.c"), 3, 600)
    target.signal(signal.SIGSTOP)
    # Each tick that finds other work on that CPU adds to the variance.
    target.set_session_nice(-15)
    with ThreadPoolExecutor(2) as pool:
        profilers = list(pool.map(lambda _: Profiler("-F", 1, "-p", target.pid), range(18)))
    target.signal(signal.SIGCONT)
    wait_for_cpu_time(target.pid, 8)
    target.kill()
    counts = [profiler.finish().stacks.total for profiler in profilers]

    with statistical():
        assert sum(counts) / len(counts) == pytest.approx(8, rel=0.2), counts


def test_the_ticks_that_fall_into_a_long_walk_are_counted():
    program = build("deep.c")
    run = profile_unhindered("-F", 10000, "--max-depth", 16384, "--", program, 16000, 1)

    assert run.stats["lost"] == 0
    assert run.stats["samples"] < run.stacks.total
    with statistical():
        assert run.stacks.total / 10000 == pytest.approx(1, rel=0.1)


def rare_wait(mode, depth=50):
    program = build("rare_wait.c", "-includeone_cpu.h")
    run = profile_unhindered("-e", "offcpu", "--", program, mode, depth)
    stacks = run.stacks.containing("ask")
    assert_complete(stacks, share=0.99)
    with statistical():
        assert run.stats["samples"] < run.stats["waits_skipped"] / 4
    return stacks, *map(int, run.stdout.split())


@pytest.mark.sanitized
@pytest.mark.parametrize("depth", [50, 600])
def test_a_rare_long_wait_behind_a_busy_wrapper_goes_to_its_own_caller(depth):
    stacks, often, seldom = rare_wait("callers", depth)

    assert not stacks.containing("ask_often").where(lambda s: "timerfd" in "".join(s.kernel))
    with statistical():
        assert stacks.containing("ask_seldom").total == pytest.approx(seldom, rel=0.05)
    with statistical():
        assert stacks.total - stacks.containing("ask_seldom").total == pytest.approx(often, rel=0.2)


def test_a_rare_long_wait_is_found_when_other_threads_hold_all_slots():
    target = Process(build("rare_wait.c", "-includeone_cpu.h"), "callers", 5, "wait")
    profiler = Profiler("-e", "offcpu", "-p", target.pid, judged=False)
    with BpfMap(profiler.pid, "wait_slots") as slots:
        busy = struct.pack("I", 1).ljust(slots.value_size, b"\0")
        for index in range(1024):
            slots.put(struct.pack("I", index), busy)
    target.send()
    run = profiler.finish()
    target.wait()

    seldom = int(target.stdout.split()[1])
    with statistical():
        assert run.stats["waits_skipped"] > 0
    with statistical():
        assert run.stacks.containing("ask_seldom").total == pytest.approx(seldom, rel=0.05)


def test_a_rare_long_wait_under_a_busy_stack_has_its_own_kernel_frames():
    stacks, _, seldom = rare_wait("kernel")

    with statistical():
        assert stacks.where(lambda s: "timerfd" in "".join(s.kernel)).total == pytest.approx(
            seldom, rel=0.05
        )
