"""A runtime's step is verified at the start if it is foreseen, and else when it is first met."""

import contextlib
import ctypes
import os
import re
import shutil
from pathlib import Path

import pytest

from support import Profiler, profile
from support.chance import statistical
from support.expect import assert_whole, once_loaded
from support.kernel import KERNEL_RELEASE

# Each spins for so much CPU time after its step and its table are loaded, and prints its total.
PYTHON = """
import os, time
def spin():
    for _ in range(100000): pass
def spin_for(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: spin()
for line in ("runtimes: python", "loaded the table of /usr/bin/python3"):
    while line not in open(os.environ["LOG"]).read(): spin()
spin_for(0.3)
print(time.process_time())
"""
NODE = """
const seconds = () => (process.cpuUsage().user + process.cpuUsage().system) / 1e6;
function spin() { for (let i = 0; i < 1e6; i++); }
const file = process.config.variables.node_shared ? "libnode" : "node";
for (const line of [/runtimes: v8/, RegExp(`loaded the table of .*/${file}`)])
    while (!line.test(require("fs").readFileSync(process.env.LOG))) spin();
for (const end = seconds() + 0.3; seconds() < end; ) spin();
console.log(seconds());
"""
RUNTIMES = {
    "python": ("/usr/bin/python3 -S -c", PYTHON, "_PyEval_EvalFrameDefault"),
    "v8": (f"{shutil.which('node')} -e", NODE, "node::Start"),
}


def run_script(name, command, folder):
    """Returns the run, and the runtimes of each program that was verified for it."""
    log = folder / "log"
    variables = {"RUN": RUNTIMES[name][0], "SCRIPT": RUNTIMES[name][1], "LOG": str(log)}
    prefix = ["bash", "-c", 'exec "$@" 2> >(tee "$LOG" >&2)', "bash"]
    options = ["--log-level", "debug", "-F", 997, "--", "sh", "-c", command]
    run = profile(*options, prefix=prefix, env=os.environ | variables)
    return run, re.findall(r"with the runtimes:(.*)", log.read_text())


def is_in_script(stack):
    return any(frame.endswith("_[j]") for frame in stack.user)


def test_a_native_program_has_no_runtimes_step():
    run = profile("--log-level", "debug", "--", "true")
    assert re.findall(r"with the runtimes:(.*)", run.stderr) == [""]


@pytest.mark.sanitized
@pytest.mark.parametrize("name", RUNTIMES)
def test_an_unforeseen_runtime_is_marked_until_it_is_read_and_no_tick_is_lost(name, tmp_path):
    run, loads = run_script(name, 'exec $RUN "$SCRIPT"', tmp_path)
    assert loads == ["", f" {name}"]
    loop = RUNTIMES[name][2]
    spinning = run.stacks.where(lambda stack: any("spin" in frame for frame in stack.user))
    assert_whole(once_loaded(spinning), is_in_script, share=0.9, at_least=100)
    if name == "python":
        assert all(is_in_script(stack) or stack.truncated for stack in run.stacks.containing(loop))
    assert not run.stacks.where(lambda stack: not stack.truncated and "[jit]" in stack.user)
    with statistical():
        assert run.stacks.total / 997 == pytest.approx(float(run.stdout), rel=0.15)


def test_a_runtime_that_the_command_line_names_is_there_from_the_start(tmp_path):
    run, loads = run_script("python", 'timeout 600 /usr/bin/python3 -c "$SCRIPT"', tmp_path)
    assert loads == [" python"]
    assert_whole(once_loaded(run.stacks.containing("spin_[j]")), at_least=100)


def length_of(program_id):
    libbpf = ctypes.CDLL("libbpf.so.1")
    # A bpf_prog_info up to xlated_prog_len.
    info = (ctypes.c_uint32 * 6)()
    fd = libbpf.bpf_prog_get_fd_by_id(program_id)
    assert not libbpf.bpf_obj_get_info_by_fd(fd, info, ctypes.byref(ctypes.c_uint32(24)))
    os.close(fd)
    return info[5] // 8


def verified_and_length(pid):
    """Of each of a process's programs, in instructions."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            info = dict(re.findall(r"(\w+):\t(\d+)", path.read_text()))
            if "verified_insns" in info:
                yield int(info["verified_insns"]), length_of(int(info["prog_id"]))


def test_the_verifier_takes_one_pass_over_each_large_program():
    """Since Linux 7.3 a pass visits an instruction about once. Before, it follows every path."""
    has_passes = KERNEL_RELEASE >= (7, 3)
    with Profiler("-e", "cpu", "-e", "offcpu", "-e", "alloc", "--", "sleep", "600") as profiler:
        large = [counts for counts in verified_and_length(profiler.pid) if counts[1] > 10_000]
    assert len(large) >= 3
    for verified, length in large:
        assert verified < (1.4 * length if has_passes else 500_000), large
