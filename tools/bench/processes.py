"""Runs programs, and leaves none behind."""

import contextlib
import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

from .setting import BenchError, Word

Process = subprocess.Popen[str]


@dataclass(frozen=True)
class Usage:
    """Of a program and the descendants that it waited for."""

    wall_seconds: float
    cpu_seconds: float
    output: str


def run(*command: Word, env: Mapping[str, str] | None = None, keep: bool = True) -> Usage:
    """Its output goes to /dev/null unless `keep`."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(
            list(map(str, command)),
            stdin=subprocess.DEVNULL,
            stdout=output if keep else subprocess.DEVNULL,
            stderr=messages,
            env=env,
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - start
        output.seek(0)
        messages.seek(0)
        if process.returncode:
            raise BenchError(f"{command[0]} failed:\n{messages.read()[-2000:]}")
        return Usage(wall, usage.ru_utime + usage.ru_stime, output.read())


@contextlib.contextmanager
def running(*command: Word, env: Mapping[str, str] | None = None) -> Iterator[Process]:
    """A program with pipes, in a process group of its own that is killed on leaving."""
    pipe = subprocess.PIPE
    with subprocess.Popen(
        list(map(str, command)),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        text=True,
        env=env,
        preexec_fn=os.setpgrp,  # noqa: PLW1509 - there are no threads
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:
                os.killpg(process.pid, signal.SIGKILL)


def next_line(process: Process) -> str:
    assert process.stdout and process.stderr
    line: str = process.stdout.readline()
    if not line:
        raise BenchError(f"{process.args!r} ended early:\n{process.stderr.read()[-2000:]}")
    return line


@contextlib.contextmanager
def started(*command: Word) -> Iterator[Process]:
    """A workload that has printed its first line."""
    with running(*command) as process:
        next_line(process)
        yield process


def pause(process: Process) -> None:
    """Returns once it has stopped or ended."""
    os.kill(process.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)


def resume(process: Process) -> None:
    os.kill(process.pid, signal.SIGCONT)


def _cpu_seconds_of(pid: int) -> float:
    # The id that clock_getcpuclockid() gives.
    return time.clock_gettime(~pid << 3 | 2)


def cpu_seconds(process: Process) -> float:
    """Of all its threads, and of no child."""
    return _cpu_seconds_of(process.pid)


def children(pid: int) -> list[int]:
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for file in lists for child in file.read_text().split()]


def cpu_seconds_with_workers(process: Process) -> float:
    """Of its threads, and of the children that it has now."""
    return sum(map(_cpu_seconds_of, [process.pid, *children(process.pid)]))


def family_cpu_seconds(pid: int) -> float:
    """Of a running process and its descendants, ended or not."""
    try:
        ticks = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except (FileNotFoundError, ProcessLookupError):
        return 0
    own = sum(map(int, ticks)) / os.sysconf("SC_CLK_TCK")
    return own + sum(family_cpu_seconds(int(child)) for child in children)


def final_cpu_seconds(process: Process) -> float:
    """Waits for its end."""
    os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
    return cpu_seconds(process)


def ask(process: Process) -> str:
    """Has a workload do one piece of work, and returns the line that it then prints."""
    assert process.stdin
    process.stdin.write("\n")
    process.stdin.flush()
    return next_line(process)


def fields(path: Path) -> dict[str, str]:
    """A file of /proc that has "name: value" lines."""
    lines = (line.partition(":") for line in path.read_text().splitlines())
    return {name.strip(): value.strip() for name, _, value in lines}
