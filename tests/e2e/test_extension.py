"""A new event or runtime is files of its own and one row: tests/workloads/extension has both."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from support import CHECKOUT, WORKLOADS, Process, Profiler, build, ebpfprof, profile
from support.expect import assert_enough, assert_share, assert_whole, once_loaded
from support.runtimes import wait_for_cpu_time
from support.stalls import Mount

EXAMPLE = WORKLOADS / "extension"
ROWS = {
    "kernel/abi/events.h": ("X(CPU, cpu)", "X(FORKS, forks)"),
    "kernel/abi/runtimes.h": ("X(PERL, perl, INTERPRETER)", "X(TOY, toy, OWN)"),
}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    tree = tmp_path_factory.mktemp("extended")
    shutil.copy2(CHECKOUT / "Makefile", tree)
    # Most objects do not depend on the rows. Their lists of headers name this folder.
    if (CHECKOUT / "build/objects").exists():
        shutil.copytree(CHECKOUT / "build/objects", tree / "build/objects")
    for folder in ("base", "kernel", "tools", "unwind_tables", "user", "vmlinux"):
        shutil.copytree(CHECKOUT / folder, tree / folder)
    for file in EXAMPLE.glob("*/**/*.[ch]"):
        copy = tree / file.relative_to(EXAMPLE)
        assert not copy.exists()
        copy.parent.mkdir(exist_ok=True)
        shutil.copy(file, copy)
    for name, (neighbour, row) in ROWS.items():
        text = (tree / name).read_text()
        assert neighbour in text
        (tree / name).write_text(text.replace(neighbour, f"{neighbour} {row}"))
    make = ["make", "-s", f"-j{os.cpu_count()}", "BUILD=build", "CFLAGS=-O0"]
    subprocess.run(make, cwd=tree, env=os.environ | {"MAKEFLAGS": ""}, check=True)
    return tree / "build/ebpfprof"


def toy(mode, depth, **options):
    program = build("extension/toy.c", f"-I{CHECKOUT}", "-fno-optimize-sibling-calls")
    return Process(program, mode, depth, **options).wait_for("ready")


def true_stack(depth):
    script = ("script_[j]", *["recurse_[j]"] * depth)
    return ("main", "eval", *script, "builtin", "eval", "a_callback_of_16_[j]", "work")


def spin(extended, process, *options):
    process.send()
    wait_for_cpu_time(process.pid, 0.1)
    profiler = Profiler("-F", 499, "-p", process.pid, *options, program=extended)
    wait_for_cpu_time(process.pid, 0.5)
    run = profiler.stop()
    assert_enough(once_loaded(run.stacks), 100)
    return run


@pytest.mark.parametrize("depth", [2, 1000])
def test_a_runtimes_frames_stand_between_the_native_ones_in_the_true_order(extended, depth):
    stacks = once_loaded(spin(extended, toy("spin", depth)).stacks)
    # A deep walk is cut if the hypervisor stalls its CPU meanwhile.
    assert_share(stacks, lambda stack: stack.truncated != "time-budget", 0.99)
    stacks = stacks.where(lambda stack: stack.truncated != "time-budget")
    assert {(stack.truncated, stack.below("main")) for stack in stacks} == {
        (None, true_stack(depth))
    }


def test_a_runtimes_frames_count_towards_the_depth(extended):
    stacks = once_loaded(spin(extended, toy("spin", 100), "--max-depth", 40).stacks)
    assert {(stack.truncated, stack.user) for stack in stacks} == {
        ("depth-limit", true_stack(100)[-40:])
    }


def test_a_process_that_cannot_be_described_has_native_stacks(extended):
    run = spin(extended, toy("newer", 2))
    assert "it has native stacks" in run.stderr
    assert {stack.below("main") for stack in once_loaded(run.stacks)} == {
        ("main", "eval", "builtin", "eval", "work")
    }


def test_a_process_whose_first_thread_has_ended_is_read(extended):
    process = toy("orphan", 2).wait_for_state("Z")
    stacks = once_loaded(spin(extended, process).stacks)
    assert {stack.below("eval") for stack in stacks} == {true_stack(2)[1:]}


@pytest.fixture
def stalled(tmp_path):
    """A process whose names wait for a file system, and that file system."""
    (tmp_path / "name").write_text("toy.script\0")
    with contextlib.closing(Mount(tmp_path / "fuse", {"name": tmp_path / "name"})) as mount:
        process = toy("mapped", 2, env={"TOY_FILE": mount.path / "name"})
        mount.stall("name")
        process.send()
        yield process, mount


def stop_once_named(profiler, process):
    """Sites that have failed are asked for again after 0.5 s, and then after 1 s more."""
    wait_for_cpu_time(process.pid, 2)
    stacks = once_loaded(profiler.stop().stacks).containing("work")
    assert {stack.below("main")[: len(true_stack(2))] for stack in stacks} == {true_stack(2)}


def test_a_process_whose_memory_stalls_costs_only_its_own_names(extended, stalled):
    process, _ = stalled
    run = spin(extended, toy("spin", 3), "-p", process.pid)
    assert f"the memory of process {process.pid} does not answer" in run.stderr
    unnamed = tuple("[Toy]_[j]" if name.endswith("_[j]") else name for name in true_stack(2))
    assert {stack.below("main") for stack in once_loaded(run.stacks)} == {true_stack(3), unnamed}


def test_sites_that_were_met_during_a_stall_are_named_after_it(extended, stalled):
    process, mount = stalled
    profiler = Profiler("-F", 499, "-p", process.pid, program=extended).wait_for("does not answer")
    mount.stall()
    stop_once_named(profiler, process)


def test_sites_that_outlast_their_first_tries_are_named_later(extended):
    process = toy("late", 2)
    process.send()
    profiler = Profiler("-F", 499, "-p", process.pid, program=extended)
    time.sleep(0.2)
    process.signal(signal.SIGUSR1)
    stop_once_named(profiler, process)


def test_a_pointer_to_below_the_stack_does_not_make_it_grow(extended):
    process = toy("wild", 2)
    maps = Path(f"/proc/{process.pid}/maps")
    before = maps.read_text()
    stacks = spin(extended, process).stacks
    assert maps.read_text() == before
    assert stacks.containing("[Toy]_[j]")


def test_a_process_is_read_anew_after_an_exec(extended):
    process = toy("exec", 3)
    profiler = Profiler("-F", 499, "-p", process.pid, program=extended)
    process.send()
    process.wait_for("ready", 2).send()
    wait_for_cpu_time(process.pid, 0.3)
    stacks = once_loaded(profiler.stop().stacks).containing("work")
    assert_share(stacks, lambda stack: stack.below("main") == true_stack(3), 0.9)


def test_names_of_ever_new_sites_stay_within_the_limit_and_are_given(extended):
    process = toy("churn", 30)
    process.send()
    profiler = Profiler("-F", 199, "--memory-limit", "42M", "-p", process.pid, program=extended)
    wait_for_cpu_time(process.pid, 5.5)
    run = profiler.stop()
    assert run.stats["sites_read"] > 30_000
    assert run.stats["site_bytes"] < 42 * 2**20 * 3 / 32
    assert_whole(run.stacks, lambda stack: stack.below("main") == true_stack(30))


def test_a_thread_that_is_already_asleep_has_the_runtimes_frames(extended):
    stacks = profile("-e", "offcpu", "-d", 2, "-p", toy("sleep", 300).pid, program=extended).stacks
    assert {(stack.truncated, stack.below("main")[:307]) for stack in stacks} == {
        (None, true_stack(300))
    }


def test_an_event_is_asked_for_counted_and_shown_as_its_own_files_say(extended):
    assert "forks" in ebpfprof("--help", program=extended).stdout
    process = toy("fork", 2)
    profiler = Profiler("-e", "forks", "-p", process.pid, program=extended)
    process.send()
    run = profiler.finish()
    assert run.events["forks"].total == run.events["forks"].containing("work").total == 37
    assert "Most forks" in run.stderr
