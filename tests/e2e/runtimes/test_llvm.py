"""GDB's JIT interface, with code that has no frame pointer and whose address is used again."""

import signal

import pytest

from support import WORKLOADS, Profiler, ebpfprof
from support.expect import assert_share, has_run
from support.interpreters import line_of, read_samples, start
from support.llvm import assert_true_or_unnamed, loader
from support.runtimes import sample_for, wait_for_cpu_time

SOURCE = WORKLOADS / "llvm/generated.c"
# Rounds that take about a tenth of a second, and a fiftieth of a millisecond.
LONG, BRIEF = 20_000_000, 4_000


def sample(mode, rounds, *flags, options=(), seconds=0.5):
    run = sample_for(start(*loader(mode, rounds, *flags)).pid, seconds, "-F", 1999, *options)
    assert_true_or_unnamed(run.stacks)
    return run


def is_named(stack):
    return has_run(stack, "call_first", "outer_one_[j]", "inner_one_[j]") or has_run(
        stack, "call_second", "outer_two_[j]", "inner_two_[j]"
    )


@pytest.mark.parametrize(
    "dwarf", ["-gdwarf-4", pytest.param("-gdwarf-5", marks=pytest.mark.sanitized)]
)
def test_each_object_at_an_address_has_its_names_lines_and_inlined_functions(dwarf, tmp_path):
    run = sample("plain", LONG, dwarf, options=["-o", tmp_path / "cpu.pb.gz"], seconds=1)
    assert_share(run.stacks.containing("call_first"), is_named, 0.8)
    assert_share(run.stacks.containing("call_second"), is_named, 0.8)
    assert "LLVM process" not in run.stderr
    lines = [line_of(SOURCE, text) for text in ("return INNER(", "x += planted(", "return x * ")]
    inlined = [
        [(frame.file, frame.line) for frame in each.frames if frame.interpreted]
        for each in read_samples(tmp_path / "cpu.pb.gz")
        if [frame.interpreted for frame in each.frames].count(True) == 3
        and "[jit]" not in [frame.name for frame in each.frames]
    ]
    assert inlined
    assert all(frames == [(str(SOURCE), line) for line in lines] for frames in inlined)


@pytest.mark.sanitized
@pytest.mark.parametrize("rounds", [BRIEF, 50 * BRIEF])
def test_code_that_dies_before_it_is_read_never_has_its_successors_name(rounds):
    sample("plain", rounds)


def test_code_that_was_gone_when_it_was_read_is_named_when_it_is_back():
    process = start(*loader("driven", 50 * BRIEF))
    profiler = Profiler("-F", 1999, "-p", process.pid)

    def next_turn():
        process.send()
        wait_for_cpu_time(process.pid, 0.1)

    wait_for_cpu_time(process.pid, 0.1)
    # The second object comes and goes while nothing is read.
    profiler.signal(signal.SIGSTOP)
    next_turn()
    next_turn()
    profiler.signal(signal.SIGCONT)
    wait_for_cpu_time(process.pid, 0.05)
    next_turn()
    wait_for_cpu_time(process.pid, 0.1)
    stacks = profiler.stop().stacks
    assert_true_or_unnamed(stacks)
    assert_share(stacks.containing("call_second"), is_named, 0.9)


def test_a_process_is_still_read_when_the_thread_that_it_was_read_by_has_ended():
    process = start(*loader("relayed", 50 * BRIEF))
    profiler = Profiler("-F", 1999, "-p", process.pid)
    for _ in range(3):
        wait_for_cpu_time(process.pid, 0.15)
        process.send()
    wait_for_cpu_time(process.pid, 0.15)
    stacks = profiler.stop().stacks
    assert_share(stacks.containing("call_first"), is_named, 0.9)
    assert_share(stacks.containing("call_second"), is_named, 0.9)


def test_unlisted_code_does_not_inherit_a_name():
    stacks = sample("unlisted", LONG).stacks
    assert_share(stacks.containing("call_first"), is_named, 0.8)
    assert_share(stacks.containing("call_second"), lambda stack: "[jit]_[j]" in stack.user, 0.99)


def test_an_object_is_found_behind_thousands():
    assert_share(sample("many", LONG, "-fno-omit-frame-pointer").stacks, is_named, 0.9)


@pytest.mark.sanitized
@pytest.mark.parametrize("mode", ["circular", "huge"])
def test_a_damaged_list_leaves_whole_stacks_without_names(mode):
    stacks = sample(mode, LONG, seconds=0.2).stacks
    assert_share(stacks, lambda stack: stack.user[-1] == "[jit]_[j]", 0.9)


def test_a_process_that_lists_nothing_is_told_so_only_where_names_are_missed():
    process = start(*loader("silent", LONG))
    assert "register that with GDB" in sample_for(process.pid, 0.2).stderr
    assert "GDB" not in ebpfprof("doctor", "-p", process.pid).stdout
