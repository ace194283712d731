"""Ruby's own frames, in processes that were started earlier and with no flags."""

import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD, WORKLOADS, Profiler, build, runtime
from support.chance import statistical
from support.expect import assert_whole, passes_through
from support.interpreters import (
    assert_agrees,
    assert_all_begin_with,
    commonest,
    line_of,
    own_backtrace,
    sample_with_lines,
    start,
    versions,
)
from support.runtimes import generated, only_child, sample_for

CALLS = WORKLOADS / "ruby/calls.rb"
SYSTEM = "system"
LOOP = "rb_vm_exec"
VERSIONS = [SYSTEM, *versions("ruby-")]
WITH_MJIT = [SYSTEM, "ruby-3.1", "ruby-3.2"]
WITH_YJIT = [each for each in VERSIONS if each != "ruby-3.2"]
RARE_JITS = {"ruby-3.2": "--mjit", "ruby-3.3": "--rjit", "ruby-4.0": "--zjit"}
JITS = [f"{each} --yjit" for each in WITH_YJIT]
JITS += [f"{each} {flag}" for each, flag in RARE_JITS.items() if each in VERSIONS]
every_version = pytest.mark.parametrize("version", VERSIONS)
every_jit = pytest.mark.parametrize("engine", JITS)
every_engine = pytest.mark.parametrize("engine", VERSIONS + JITS)


def ruby(version):
    return Path("/usr/bin/ruby") if version == SYSTEM else runtime(version, "ruby")


def run_mode(engine, *arguments):
    version, *flags = engine.split()
    return start(ruby(version), "--disable-gems", *flags, CALLS, *arguments)


def ask(version, expression):
    command = [ruby(version), "--disable-gems", "-rrbconfig", "-e", f"print({expression})"]
    return subprocess.check_output(command, text=True)


def library(version):
    return Path(ask(version, "File.read('/proc/self/maps')[%r{/\\S*/libruby\\S*}]"))


def numbers(*command):
    rows = map(str.split, subprocess.check_output(command, text=True).splitlines())
    return {name: int(value) for name, value in rows}


def unqualified(names):
    """Backtraces name classes only since 3.4."""
    return [re.sub(r"[\w:]+[#.]", "", name) for name in names]


def methods(stack):
    """ZJIT's code has native frames too."""
    return unqualified(name for name in generated(stack) if name != "[jit]")


def assert_agrees_with_backtrace(samples, process):
    """A backtrace gives a method that is part of Ruby its caller's place, and we give its own."""
    callers = own_backtrace(process)
    ours = commonest(samples).interpreted
    callers_place = ["", 0]
    for theirs, (_, file, line) in zip(callers, ours, strict=False):
        place = theirs[1:]
        if file == "<cfunc>" or (file.startswith("<internal:") and file != place[0]):
            assert place == callers_place
            theirs[1:] = [file, line]
        callers_place = place
    prefix = "Object#" if "Object#spin" in (name for name, _, _ in ours) else ""
    assert_agrees(samples, callers, [f"{prefix}spin", f"{prefix}burn"])


@pytest.mark.parametrize("version", [each for each in VERSIONS if each in WITH_MJIT])
def test_the_offsets_are_those_of_its_header(version):
    (header,) = Path(ask(version, "RbConfig::CONFIG['rubyarchhdrdir']")).glob("rb_mjit_min_*.h")
    theirs = numbers(build("ruby/layout.c", "-w", f'-DHEADER="{header}"'))
    ours = numbers(BUILD / "drivers/ruby_layout", library(version))
    assert ours.pop("loop") and ours.pop("names")
    assert ours == theirs | {"class_attached": 0, "class_is_permanent": 0, "class_path": 0}


@pytest.mark.parametrize("version", versions("ruby-"))
def test_a_stripped_library_gives_the_addresses_that_its_symbols_have(version, tmp_path):
    subprocess.run(["strip", "-o", tmp_path / "stripped", library(version)], check=True)
    ours = numbers(BUILD / "drivers/ruby_layout", tmp_path / "stripped")
    listing = subprocess.check_output(["nm", "--defined-only", library(version)], text=True)
    symbols = {name: int(at, 16) for at, _, name in map(str.split, listing.splitlines())}
    assert (ours["loop"], ours["names"]) == (symbols[LOOP], symbols["ruby_global_symbols"] + 16)


@every_version
def test_methods_files_and_lines_are_those_of_its_own_backtrace(version):
    process = run_mode(version, "mixed")
    _, samples = sample_with_lines(process.pid, 0.15)
    assert_agrees_with_backtrace(samples, process)
    hot = line_of(CALLS, "# the hot line")
    lines = {sample.interpreted[-1][2] for sample in samples if not sample.truncated}
    assert hot in lines and lines <= {hot - 1, hot}


@every_engine
def test_recursion_is_exact_at_any_depth(engine):
    # At the usual frequency, the deeper walks would take over a quarter of a CPU.
    for depth, options in [(500, []), (5000, ["--max-depth", 16384, "-F", 199])]:
        process = run_mode(engine, "deep", depth)
        _, samples = sample_with_lines(process.pid, 0.2, *options)
        assert unqualified(name for name, _, _ in own_backtrace(process)).count("descend") == depth
        assert_agrees_with_backtrace(samples, process)
        process.kill()


def test_a_stack_beyond_the_limit_keeps_its_inner_methods_and_is_marked():
    stacks = sample_for(run_mode(SYSTEM, "deep", 300).pid, 0.1, "--max-depth", 100).stacks
    assert {stack.truncated for stack in stacks} == {"depth-limit"}
    assert {tuple(generated(stack)) for stack in stacks} == {(*["descend"] * 98, "spin", "burn")}


@pytest.mark.sanitized
def test_native_frames_come_between_the_methods_that_they_lie_between():
    stacks = sample_for(run_mode(SYSTEM, "mixed").pid, 0.15).stacks
    order = ["ruby_run_node", "<main>_[j]", "new_[j]", LOOP, "rb_class_new_instance_pass_kw"]
    order += ["initialize_[j]", "each_[j]", LOOP, "rb_ary_each", "block in initialize_[j]"]
    order += ["sub_[j]", LOOP, "block in prices_[j]", LOOP, "burn_[j]", LOOP]
    assert_whole(stacks, lambda stack: passes_through(stack, *order))


@every_version
def test_a_fiber_has_its_own_frames(version):
    process = run_mode(version, "fibers")
    _, samples = sample_with_lines(process.pid, 0.15)
    assert_agrees_with_backtrace(samples, process)


def assert_each_is_a_start_of(stacks, paths):
    paths = [path.split(";") for path in paths]
    for stack in stacks.where(lambda stack: not stack.truncated):
        names = methods(stack)
        assert any(path[: len(names)] == names for path in paths), stack


@every_engine
def test_half_made_frames_never_give_a_wrong_stack(engine):
    stacks = sample_for(run_mode(engine, "churn").pid, 0.4, "-F", 9973).stacks
    calls = [
        "left;times;block in left;leaf",
        "left;times;block_given?",
        "left;times;succ",
        "right;sort_by;each;block in right;leaf",
        "catcher;thrower;raise;new;initialize",
        "catcher;thrower;raise;exception;initialize",
        "catcher;thrower;raise;set_backtrace",
        "catcher;thrower;raise;backtrace",
        "catcher;rescue in catcher;===",
    ]
    assert_each_is_a_start_of(stacks, (f"<main>;churn;{each}" for each in calls))
    assert_whole(stacks, lambda stack: "churn" in methods(stack), at_least=2000)


@every_jit
def test_a_frame_that_a_jit_is_filling_in_never_has_an_earlier_calls_name(engine):
    stacks = sample_for(run_mode(engine, "stale").pid, 0.3, "-F", 9973).stacks
    calls = ["red;red_leaf", "red;bit_length", "blue;blue_leaf", "blue;floor"]
    assert_each_is_a_start_of(stacks, (f"<main>;stale;alternate;{each}" for each in calls))
    assert_whole(stacks, lambda stack: "stale" in methods(stack), at_least=1500)


@every_jit
def test_a_compiled_method_has_its_own_line_or_none(engine):
    process = run_mode(engine, "deep", 3)
    _, samples = sample_with_lines(process.pid, 0.1)
    assert_agrees_with_backtrace(samples, process)
    hot = line_of(CALLS, "# the hot line")
    assert {each.interpreted[-1][2] for each in samples if not each.truncated} <= {0, hot - 1, hot}


@every_jit
def test_a_compiled_method_whose_loop_generated_code_has_called_has_its_own_line_or_none(engine):
    _, samples = sample_with_lines(run_mode(engine, "relays").pid, 0.1, "-F", 1999)
    hot = line_of(CALLS, "# the hot line")
    counts = Counter()
    for each in samples:
        if not each.truncated and each.interpreted[-1][0].endswith("burn"):
            counts[each.interpreted[-1][2] in (0, hot - 1, hot)] += each.count
    # A call takes a few instructions outside its loop.
    with statistical():
        assert counts[True] > 20 * counts[False]


@every_version
def test_a_switch_of_fibers_never_joins_one_fibers_methods_to_anothers_native_stack(version):
    stacks = sample_for(run_mode(version, "switches").pid, 0.3, "-F", 9973).stacks
    paths = [f"block in switches;ping;{leaf}" for leaf in ("leaf", "yield")]
    assert_each_is_a_start_of(stacks, ["<main>;switches;pong;resume", *paths])
    whole = stacks.where(lambda stack: not stack.truncated)
    assert whole.where(lambda stack: "pong" in methods(stack))
    for stack in whole:
        assert ("ruby_run_node" in stack.user) == ("switches" in methods(stack))


@every_jit
def test_a_recursion_that_never_leaves_a_jits_code_is_whole(engine):
    stacks = sample_for(run_mode(engine, "compiled").pid, 0.2, "-F", 1999).stacks
    assert_each_is_a_start_of(stacks, ["<main>;compiled" + ";fib" * 80])
    assert_whole(stacks, lambda stack: methods(stack).count("fib") > 30)


@every_version
def test_a_method_never_gets_the_name_or_line_of_a_dead_one(version):
    run, samples = sample_with_lines(run_mode(version, "mortal").pid, 0.4, "-F", 1999)
    jobs = {tuple(frame) for each in samples for frame in each.interpreted if "job_" in frame[0]}
    for name, file, line in jobs:
        number = int(name.rpartition("_")[2])
        assert name in (f"job_{number}", f"Job{number}#job_{number}")
        assert (file, line) in [(f"/generated/{number}.rb", each) for each in (1, number + 2)]
    assert run.stats["interpreted_unnamed"] == 0
    with statistical():
        # If a name stuck to an address, a few would have all the samples.
        assert len({name for name, _, _ in jobs}) >= 38


@every_version
def test_a_method_never_gets_the_file_or_line_of_a_dead_one_with_its_name(version):
    _, samples = sample_with_lines(run_mode(version, "twins").pid, 0.4, "-F", 1999)
    stacks = (each.interpreted[-2:] for each in samples)
    calls = [stack for stack in stacks if stack and "mark_" in stack[-1][0]]
    for (_, file, line), (callee, _, _) in calls:
        number = int(callee[-1])
        assert (file, line) == (f"/{number // 2}/{'é' * 70}.rb", number + 2)
    with statistical():
        assert len({callee for _, (callee, _, _) in calls}) >= 5


@every_version
def test_each_thread_has_its_own_frames_running_or_asleep(version):
    process = run_mode(version, "threads", 20)
    run = sample_for(process.pid, 0.3, "-e", "cpu,offcpu", "--split-by", "thread")
    threads = {}
    for stack in [*run.events["cpu"], *run.events["offcpu"]]:
        assert not stack.truncated
        threads.setdefault(";".join(methods(stack)), set()).add(stack.thread)
    threads.pop("", None)  # the timer's thread
    assert {names: len(each) for names, each in threads.items()} == {
        "<main>;threads;nap;sleep": 1,
        "block (2 levels) in threads;nap;sleep": 20,
        "block in threads;spin;burn": 1,
    }


@every_version
@pytest.mark.parametrize("mode", ["ractors", "many_to_many"])
def test_threads_that_share_native_ones_are_whole(version, mode):
    process = start(ruby(version), "--disable-gems", CALLS, mode, env={"RUBY_MN_THREADS": 1})
    stacks = sample_for(process.pid, 0.15, "-F", 1999).stacks
    red, blue = "block in shared;red_turns", "block (2 levels) in shared;blue_turns"
    paths = [f"{red};burn", f"{red};pass", f"{blue};burn", f"{blue};doze;sleep"]
    assert_each_is_a_start_of(stacks, [*paths, f"<main>;{mode};shared;nap;sleep"])
    assert_whole(stacks.where(generated), at_least=100)


def test_a_worker_that_is_forked_later_is_named_from_its_first_sample():
    process = run_mode(SYSTEM, "forks")
    profiler = Profiler("-F", 1999, "-p", process.pid)
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()
    process.wait_for("ready", 2)
    stacks = sample_for(only_child(process), 0.1).stacks
    assert_all_begin_with(profiler.stop().stacks, "Ruby", "<main>", "forks")
    assert_whole(stacks, lambda stack: generated(stack)[-3:] == ["worker", "spin", "burn"])


def test_an_unknown_version_has_native_stacks_and_one_line_that_says_so(tmp_path):
    """Its ruby_version is changed to 3.9."""
    known = library(SYSTEM)
    symbols = subprocess.check_output(["nm", "-D", known], text=True)
    future = bytearray(known.read_bytes())
    future[int(re.search(r"(\w+) R ruby_version", symbols)[1], 16) + 2] = ord("9")
    copy = tmp_path / "libruby.so"
    copy.write_bytes(future)
    process = start(ruby(SYSTEM), "--disable-gems", CALLS, "deep", 3, env={"LD_PRELOAD": copy})
    run = sample_for(process.pid, 0.1)
    assert_whole(run.stacks, lambda stack: LOOP in stack.user and not generated(stack))
    (line,) = (line for line in run.stderr.splitlines() if "Ruby 3.9 " in line)
    assert "only native frames" in line
