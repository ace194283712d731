"""CPython's own frames, in processes that were started earlier and with no flags."""

import json
import shutil
import subprocess
from collections import Counter
from pathlib import Path

import pytest

from support import BUILD, WORKLOADS, Profiler, build, ebpfprof, profile, runtime, true_calls
from support.chance import statistical
from support.expect import assert_share, assert_true, assert_whole, passes_through
from support.interpreters import (
    assert_agrees,
    assert_all_begin_with,
    line_of,
    own_backtrace,
    sample_with_lines,
    start,
    versions,
)
from support.runtimes import contained, generated, only_child, sample_for, wait_for_cpu_time

CALLS = WORKLOADS / "python/calls.py"
SYSTEM = "system"
LOOP = "_PyEval_EvalFrameDefault"
VERSIONS = [SYSTEM, *versions("python-")]
every_version = pytest.mark.parametrize("version", VERSIONS)


def python(version=SYSTEM):
    return Path("/usr/bin/python3") if version == SYSTEM else runtime(version, "python3")


def run_mode(version, *arguments, flags=()):
    return start(python(version), *flags, CALLS, *arguments)


def ask(version, expression):
    command = [python(version), "-c", f"import sys, sysconfig; print({expression})"]
    return subprocess.check_output(command, text=True).strip()


def numbers(*command):
    rows = map(str.split, subprocess.check_output(command, text=True).splitlines())
    return {name: int(value) for name, value in rows if int(value)}


@every_version
def test_the_offsets_are_those_of_its_headers(version):
    headers = Path(ask(version, "sysconfig.get_path('include')"))
    folders = [headers, headers / "internal", headers / "internal/mimalloc"]
    theirs = build("python/layout.c", "-O0", "-w", *(f"-I{folder}" for folder in folders))
    expected = numbers(theirs)
    if version == "python-3.12":
        rows = map(
            str.split, subprocess.check_output(["nm", python(version)], text=True).split("\n")
        )
        symbols = {row[2]: int(row[0], 16) for row in rows if len(row) == 3}
        expected["code_counter"] = symbols["_Py_next_func_version"] - symbols["_PyRuntime"]
    ours = numbers(BUILD / "drivers/python_layout", python(version))
    ours.pop("may_restart", None)
    assert ours == expected


@every_version
@pytest.mark.parametrize("mode", ["mixed", "methods", "coroutines", "cancelled"])
def test_functions_files_and_lines_are_those_of_its_own_backtrace(version, mode):
    process = run_mode(version, mode)
    _, samples = sample_with_lines(process.pid, 0.15)
    if own_backtrace(process)[0][0] != "<module>":
        # 3.9 has not linked all that a cancellation passes through.
        assert (version, mode) == ("python-3.9", "cancelled")
        assert samples and all(sample.truncated for sample in samples)
        return
    assert_agrees(samples, own_backtrace(process), ["spin", "burn"])
    hot = line_of(CALLS, "# the hot line")
    lines = {sample.interpreted[-1][2] for sample in samples if not sample.truncated}
    # The jump back to the loop's top may have no line.
    assert hot in lines and lines <= {0, hot - 1, hot}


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


@pytest.mark.parametrize("version", [SYSTEM, "python-3.8"])
def test_a_stack_beyond_the_limit_keeps_its_inner_functions_and_is_marked(version):
    stacks = sample_for(run_mode(version, "deep", 300).pid, 0.1, "--max-depth", 100).stacks
    assert {stack.truncated for stack in stacks} == {"depth-limit"}
    for stack in stacks:
        *callers, spin, burn = generated(stack)
        assert (set(callers), spin, burn) == ({"descend"}, "spin", "burn")
        assert 40 <= len(callers) <= 98


@pytest.mark.quick
@pytest.mark.sanitized
def test_native_frames_come_between_the_functions_that_they_lie_between():
    stacks = sample_for(run_mode(SYSTEM, "mixed").pid, 0.2).stacks
    order = ["Py_BytesMain", "mixed_[j]", LOOP, "Shop.open_[j]", LOOP, "prices_[j]", LOOP]
    order += ["größe_名前_[j]", LOOP, "ffi_call", "qsort_r", "compare_[j]", "burn_[j]", LOOP]
    assert_whole(stacks, lambda stack: passes_through(stack, *order))


@every_version
def test_half_made_frames_never_give_a_wrong_stack(version):
    process = run_mode(version, "churn")
    stacks = sample_for(process.pid, 0.6, "-F", 9973).stacks
    assert_true(stacks, true_calls.PYTHON_CHURN)
    assert_whole(stacks, lambda stack: "churn" in generated(stack), at_least=2000)


@pytest.mark.parametrize("version", [SYSTEM, "python-3.12"])
def test_a_new_frame_never_gets_the_caller_of_the_last_one_at_its_address(version):
    stacks = sample_for(run_mode(version, "heirs").pid, 0.5, "-F", 9973).stacks
    assert_true(stacks, true_calls.PYTHON_HEIRS)
    assert_whole(stacks, lambda stack: "heirs" in generated(stack), at_least=1000)


@pytest.mark.parametrize(
    ("version", "as_imported"), [(SYSTEM, 1), *((each, 0) for each in VERSIONS)]
)
def test_a_function_never_gets_the_name_or_line_of_a_dead_one(version, as_imported):
    run, samples = sample_with_lines(run_mode(version, "mortal", as_imported).pid, 0.3, "-F", 1999)
    frames = [frame for sample in samples for frame in sample.interpreted]
    jobs = {tuple(frame) for frame in frames if frame[0].startswith("job_")}
    for name, file, line in jobs:
        number = int(name.removeprefix("job_"))
        assert (file, line) in [(f"/generated/{number}.py", each) for each in (1, number + 2)]
    assert run.stats["interpreted_unnamed"] == 0
    with statistical():
        # If a name stuck to an address, a few would have all the samples.
        assert len({name for name, _, _ in jobs}) >= 38


@every_version
def test_callers_that_are_remade_at_the_same_addresses_all_the_time_keep_their_own_names(version):
    process = run_mode(version, "generations")
    # Of 2,020 code objects.
    assert int(process.stdout.split()[1]) < 500
    run, samples = sample_with_lines(process.pid, 0.3, "-F", 4999)
    counts = Counter()
    for sample in samples:
        if sample.truncated or not sample.interpreted[-1][0].startswith("witness_"):
            continue
        number = int(sample.interpreted[-1][0].removeprefix("witness_"))
        links = [[f"link_{number}_{place}", str(CALLS), 10 * number + 2] for place in range(20)]
        assert sample.interpreted[2:-1] == links
        counts[number] += sample.count
    assert run.stats["interpreted_unnamed"] == 0
    with statistical():
        assert len(counts) == 7 and counts.total() >= 200


@pytest.mark.parametrize(
    ("minor", "how"), [("3.13", "embedded"), ("3.13", "main"), ("3.12", "reloaded")]
)
def test_code_is_told_from_that_of_an_interpreter_that_was_finalized(minor, how):
    home = python(f"python-{minor}").parents[1]
    library = home / f"lib/libpython{minor}.so"
    process = start(build("python/restarts.c"), library, how, env={"PYTHONHOME": home})
    _, samples = sample_with_lines(process.pid, 1, "-F", 1999)
    seen = {
        (frame.name, f"runs_{name}_{line}")
        for sample in samples
        for name, _, line in sample.interpreted[-1:]
        if not sample.truncated and name.startswith("job_")
        for frame in sample.frames
        if frame.name.startswith("runs_")
    }
    assert all(true == shown for true, shown in seen), seen
    with statistical():
        assert len(seen) == 3


def test_only_the_python_command_is_known_to_start_once():
    command = python("python-3.13")
    library = command.parents[1] / "lib/libpython3.13.so"
    assert "may_restart" not in numbers(BUILD / "drivers/python_layout", command)
    assert "may_restart" in numbers(BUILD / "drivers/python_layout", library)


@pytest.mark.parametrize(("version", "as_imported"), [(SYSTEM, 0), (SYSTEM, 1), ("python-3.8", 0)])
def test_code_that_differs_only_near_an_end_is_told_apart_without_a_version_number(
    version, as_imported
):
    _, samples = sample_with_lines(run_mode(version, "twins", as_imported).pid, 0.6, "-F", 1999)
    calls = [sample.interpreted[-2:] for sample in samples if not sample.truncated]
    seen = set()
    for (name, file, line), (callee, _, _) in calls:
        if callee in ("first", "second"):
            seen.add((callee, file[:5]))
            assert (name, file, line) in [
                (f"größenwahn_{callee[0]}", "/name", 1),
                ("<module>", f"/größenwahn/file/{callee[0]}", 1),
                ("<module>", "/line", 300 + (callee == "second")),
            ]
    with statistical():
        assert len(seen) == 6


def test_with_its_jit_the_innermost_line_is_absent_and_the_summary_says_why():
    process = start(python("python-3.13"), CALLS, "arithmetic", env={"PYTHON_JIT": 1})
    run, samples = sample_with_lines(process.pid)
    in_jit = [each for each in samples if any(frame.name == "[jit]" for frame in each.frames)]
    assert {tuple(each.interpreted[-1][::2]) for each in in_jit} == {("arithmetic", 0)}
    assert "PYTHON_JIT=0" in run.stderr and "arithmetic (calls.py)" in run.stderr


def test_a_block_in_use_keeps_its_function_when_other_names_are_dropped():
    process = run_mode(SYSTEM, "leak_then_generate")
    profiler = Profiler(
        "-e", "alloc", "--inuse", "--memory-limit", "48M", "-d", 4, "-p", process.pid
    )
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()
    run = profiler.finish()
    assert run.events["inuse"].containing("leak_[j]").total >= 20 << 20
    assert run.stderr.count("PYTHONMALLOC=malloc") == 1


@every_version
def test_each_thread_has_its_own_frames_with_or_without_the_gil_and_asleep(version):
    process = run_mode(version, "threads", 40).wait_for("in place", 42)
    run = sample_for(process.pid, 0.4, "-e", "cpu,offcpu", "--split-by", "thread")
    ends = {}
    for stack in [*run.events["cpu"], *run.events["offcpu"]]:
        assert not stack.truncated
        (task,) = {"nap", "compress", "spin"} & set(generated(stack))
        ends.setdefault(task, set()).add(stack.thread)
    assert {task: len(threads) for task, threads in ends.items()} == {
        "nap": 41,
        "compress": 1,
        "spin": 1,
    }
    assert_whole(
        run.events["cpu"].containing("deflate"), lambda stack: generated(stack)[-1] == "compress"
    )


def test_a_worker_that_is_forked_later_is_named_from_its_first_sample():
    process = run_mode(SYSTEM, "forks")
    profiler = Profiler("-F", 1999, "-p", process.pid)
    process.popen.stdin.write(b"\n")
    process.popen.stdin.flush()
    process.wait_for("ready", 2)
    stacks = sample_for(only_child(process), 0.1).stacks
    assert_all_begin_with(profiler.stop().stacks, "Python", "<module>", "forks")
    assert_whole(stacks, lambda stack: generated(stack) == ["<module>", "forks", "burn"])


def test_a_greenlet_begins_at_its_own_root():
    process = run_mode(SYSTEM, "greenlets")
    _, samples = sample_with_lines(process.pid, 0.15)
    assert_agrees(samples, own_backtrace(process), ["spin", "burn"])
    assert not any(frame.name == "Py_BytesMain" for each in samples for frame in each.frames)


def test_allocations_have_their_functions():
    process = run_mode(SYSTEM, "allocate")
    stacks = profile("-e", "alloc", "-d", "0.3s", "-p", process.pid).stacks
    assert_share(stacks, lambda stack: generated(stack) == ["<module>", "allocate", "grow"], 0.95)


def test_a_process_in_another_container_is_named():
    process = start(*contained("/tmp", python(), "/tmp/calls.py", "deep", 3, copy=[CALLS]))
    _, samples = sample_with_lines(only_child(process), 0.15)
    assert_agrees(samples, own_backtrace(process), ["spin", "burn"])


def test_a_sidecar_of_the_same_user_needs_only_bpf_and_perfmon(public_path):
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
    capabilities = ["--inh-caps=+bpf,+perfmon", "--ambient-caps=+bpf,+perfmon"]
    script = shutil.copy(CALLS, public_path)
    program = shutil.copy(BUILD / "ebpfprof", public_path)
    process = start(*user, python(), script, "deep", 2)
    profiler = Profiler("-F", 499, "-p", process.pid, prefix=user + capabilities, program=program)
    wait_for_cpu_time(process.pid, 0.15)
    run = profiler.stop()
    assert_whole(run.stacks, lambda stack: generated(stack)[-3:] == ["descend", "spin", "burn"])


def test_a_command_is_named_from_its_start_and_may_recurse_as_without_us():
    script = "import sys; sys.setrecursionlimit(9000)\ndef f(n): return n and f(n - 1)\n"
    script += "for _ in range(200): f(8000)\nimport os; print('PYTHONPERFSUPPORT' in os.environ)"
    run = profile("-F", 4999, "--max-depth", 16384, "--", python("python-3.12"), "-c", script)
    assert run.stdout == "False\n"
    assert run.stacks.containing("_find_and_load_[j]")
    assert run.stacks.containing("f_[j]")


def test_jit_env_sets_the_variable_and_no_jit_env_overrules_it():
    assert "PYTHONPERFSUPPORT=1\n" in profile("--jit-env", "--", "env").stdout
    assert "PYTHONPERFSUPPORT" not in profile("--jit-env", "--no-jit-env", "--", "env").stdout


def test_with_trampolines_each_function_shows_once():
    process = run_mode("python-3.12", "deep", 3, flags=["-X", "perf"])
    stacks = sample_for(process.pid, 0.15).stacks
    Path(f"/tmp/perf-{process.pid}.map").unlink()
    functions = ["<module>", "deep", *["descend"] * 3, "spin", "burn"]
    assert_whole(stacks, lambda stack: generated(stack) == functions)


def test_no_runtimes_gives_native_frames_only():
    stacks = sample_for(run_mode(SYSTEM, "deep", 3).pid, 0.1, "--no-runtimes").stacks
    assert_whole(stacks, lambda stack: LOOP in stack.user and not generated(stack))


def test_an_unknown_version_has_native_stacks_and_one_line_that_says_so(tmp_path):
    """Its Py_Version is changed to 3.99."""
    known = python("python-3.13")
    version = int(ask("python-3.13", "sys.hexversion")).to_bytes(8, "little")
    future = tmp_path / "python3"
    future.write_bytes(known.read_bytes().replace(version, version[:2] + b"\x63" + version[3:]))
    future.chmod(0o755)
    process = start(future, CALLS, "deep", 3, env={"PYTHONHOME": known.parents[1]})
    run = sample_for(process.pid, 0.1)
    assert_whole(run.stacks, lambda stack: LOOP in stack.user and not generated(stack))
    (line,) = (line for line in run.stderr.splitlines() if "Python 3.99" in line)
    assert "only native frames" in line and "-X perf" in line
    (report,) = json.loads(ebpfprof("doctor", "--json", "-p", process.pid).stdout)["processes"]
    (problem,) = (
        p for p in report["files"][0]["problems"] if p["kind"] == "unreadable-interpreter"
    )
    assert report["runtime"] == "Python" and "-X perf" in problem["cure"]


def test_doctor_names_a_known_version_and_asks_for_nothing():
    text = ebpfprof("doctor", "-p", run_mode("python-3.15", "deep", 1).pid).stdout
    assert "which runs Python" in text and "interprets Python 3.15" in text
    assert "-X perf" not in text
