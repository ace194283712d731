"""PHP's own frames, in processes that were started earlier and with no flags."""

import subprocess
from pathlib import Path

import pytest

from support import BUILD, WORKLOADS, build, profile, runtime
from support.chance import statistical
from support.expect import assert_whole, passes_through
from support.interpreters import (
    assert_agrees,
    line_of,
    own_backtrace,
    sample_with_lines,
    start,
    versions,
)
from support.runtimes import generated, sample_for

CALLS = WORKLOADS / "php/calls.php"
NEWEST = "php-8.5"
LOOP = "execute_ex"
OPCACHE = ["-dopcache.enable_cli=1", "-dopcache.file_update_protection=0"]
every_version = pytest.mark.parametrize("version", versions("php-"))


def run_mode(version, *arguments, flags=()):
    return start(runtime(version, "php"), "-n", *flags, CALLS, *arguments)


def numbers(*command):
    return dict(map(str.split, subprocess.check_output(command, text=True).splitlines()))


def assert_only(stacks, *paths):
    """Each whole stack is the beginning of one of these. Returns the share of whole ones."""
    whole = stacks.where(lambda stack: not stack.truncated)
    for stack in whole:
        names = generated(stack)
        assert any(path.split()[: len(names)] == names for path in paths), names
    return whole.total / stacks.total


@every_version
@pytest.mark.parametrize("flags", [[], ["-DZTS"]], ids=["nts", "zts"])
def test_the_offsets_are_those_of_its_headers(version, flags):
    php = runtime(version, "php")
    folders = [php.parents[1] / "include/php" / each for each in ("", "main", "Zend", "TSRM")]
    flags = [*flags, "-w", "-D_GNU_SOURCE", *(f"-I{each}" for each in folders)]
    theirs = build("php/layout.c", *flags)
    assert numbers(BUILD / "drivers/php_layout", php) == numbers(theirs)


@every_version
@pytest.mark.parametrize("mode", ["mixed", "generators 0", "generators 1"])
def test_functions_files_and_lines_are_those_of_its_own_backtrace(version, mode):
    process = run_mode(version, *mode.split())
    _, samples = sample_with_lines(process.pid, 0.1)
    assert_agrees(samples, own_backtrace(process), ["spin", "burn"])
    hot = line_of(CALLS, "// the hot line")
    lines = {sample.interpreted[-1][2] for sample in samples if not sample.truncated}
    assert hot in lines and lines <= {hot - 1, hot}


@every_version
def test_recursion_is_exact_at_any_depth(version):
    # At the usual frequency, the deeper walks could take over a quarter of a CPU.
    for depth, options in [(500, []), (5000, ["--max-depth", 16384, "-F", 199])]:
        process = run_mode(version, "deep", depth)
        _, samples = sample_with_lines(process.pid, 0.2, *options)
        callers = own_backtrace(process)
        assert [name for name, _, _ in callers].count("descend") == depth
        assert_agrees(samples, callers, ["spin", "burn"])
        process.kill()


@pytest.mark.sanitized
def test_native_frames_come_between_the_functions_that_they_lie_between():
    stacks = sample_for(run_mode(NEWEST, "mixed", flags=OPCACHE).pid, 0.1).stacks
    order = ["main", "{main}_[j]", "Shop::open_[j]", "array_map_[j]", LOOP, "zif_array_map"]
    order += [LOOP, "zend_std_read_property", "class@anonymous::__get_[j]", "burn_[j]", LOOP]
    assert_whole(stacks, lambda stack: passes_through(stack, *order))


@every_version
def test_half_made_frames_never_give_a_wrong_stack(version):
    stacks = sample_for(run_mode(version, "churn").pid, 0.5, "-F", 9973).stacks
    paths = ["left Generator::next counter leaf", "middle Generator::send counter leaf"]
    paths += ["right array_map key_of leaf", "catcher thrower Exception::__construct"]
    share = assert_only(stacks, *(f"{{main}} churn {path}" for path in paths))
    assert_whole(stacks, lambda stack: "churn" in generated(stack), share=0.9, at_least=2000)
    with statistical():
        assert share >= 0.99


@every_version
def test_stacks_are_whole_as_callbacks_begin_and_delegates_return(version):
    stacks = sample_for(run_mode(version, "handovers").pid, 0.4, "-F", 9973).stacks
    paths = ["{main} handovers relay brief", "{main} handovers brief"]
    share = assert_only(stacks, *paths, "{main} handovers array_map nothing")
    assert "unreadable-stack" not in {stack.truncated for stack in stacks}
    with statistical():
        assert share >= 0.98


def test_a_script_without_functions_is_whole():
    process = start(runtime(NEWEST, "php"), "-n", "-r", 'echo "ready"; for (;;);')
    assert_whole(sample_for(process.pid, 0.1).stacks, lambda stack: generated(stack) == ["{main}"])


def test_a_fiber_begins_at_its_own_root():
    process = run_mode(NEWEST, "fiber")
    _, samples = sample_with_lines(process.pid, 0.1)
    assert_agrees(samples, own_backtrace(process)[1:], ["spin", "burn"])


def test_a_switch_never_puts_one_fibers_functions_on_anothers_stack():
    stacks = sample_for(run_mode(NEWEST, "switches").pid, 0.4, "-F", 9973).stacks
    outside = stacks.containing("main")
    inside = stacks.where(lambda stack: "main" not in stack.user)
    assert assert_only(outside, "{main} switches key_of leaf", "{main} switches Fiber::resume")
    assert assert_only(inside, "ping leaf", "ping Fiber::suspend")


@every_version
def test_a_function_never_gets_the_name_or_line_of_a_dead_one(version):
    run, samples = sample_with_lines(run_mode(version, "mortal").pid, 0.3, "-F", 1999)
    frames = [frame for sample in samples for frame in sample.interpreted]
    jobs = {(name, line) for name, _, line in frames if "{closure" in name and line}
    for name, line in jobs:
        assert name == f"job{line - 1}\\{{closure}}" or name.endswith(f"code:{line}}}")
    assert run.stats["interpreted_unnamed"] == 0
    with statistical():
        assert len(jobs) >= 38


@every_version
def test_a_sleeping_process_has_its_frames(version):
    process = run_mode(version, "nap")
    stacks = profile("-e", "offcpu", "-d", "0.2s", "-p", process.pid).stacks
    assert_whole(stacks, lambda stack: generated(stack) == ["{main}", "nap", "sleep"], 1, 1)


@pytest.mark.parametrize("kind", ["tracing", "function"])
def test_under_the_jit_callers_are_right_and_the_innermost_line_is_absent(kind):
    flags = [*OPCACHE, "-dopcache.jit_buffer_size=16M", f"-dopcache.jit={kind}"]
    process = run_mode(NEWEST, "mixed", flags=flags)
    _, samples = sample_with_lines(process.pid, 0.1)
    assert samples
    for sample in samples:
        *callers, spin, burn = sample.interpreted
        assert (callers, spin[0], burn) == (own_backtrace(process), "spin", ["burn", str(CALLS), 0])


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (b"X-Powered-By: PHP/8.5", b"X-Powered-By: PHP/8.9", "PHP 8.9 shows only native frames"),
        (b"X-Powered-By: PHP/8.5", b"X-Powered-By: PHP/8.1", "not laid out as the others"),
        (b"\0executor_globals\0", b"\0executor_globalZ\0", "globals cannot be found"),
    ],
    ids=["version", "layout", "globals"],
)
def test_a_build_that_is_not_read_has_native_stacks_and_a_line(tmp_path, old, new, words):
    known, changed = runtime(NEWEST, "php"), Path(tmp_path, "php")
    changed.write_bytes(known.read_bytes().replace(old, new))
    changed.chmod(0o755)
    process = start(
        changed, "-n", CALLS, "deep", 3, env={"LD_LIBRARY_PATH": known.parents[1] / "lib"}
    )
    run = sample_for(process.pid, 0.1)
    assert_whole(run.stacks, lambda stack: "zend_execute" in stack.user and not generated(stack))
    assert run.stderr.count(words) == 1
