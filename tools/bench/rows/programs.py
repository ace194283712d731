"""Kernel time a sample on large programs that keep frame pointers, beside a walk of those."""

import contextlib
import os
import statistics
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from guests.debian import cache_dir

from ..figures import Row
from ..processes import Process, run, running, started
from ..samplers import DEFAULT_MAX_STACK, Workload, compare
from ..setting import BUILD, WORKLOADS, BenchError, Setting

LIMITS = {"Node": 1.3, "the Go compiler": 1.0}
GO_PACKAGE = "go/types"


def _measure(setting: Setting, name: str, workload: Workload, *options: str) -> Iterator[Row]:
    costs = compare(setting, workload, workload, DEFAULT_MAX_STACK, *options)
    mine, theirs = (
        statistics.mean(cost.frames for cost in side) for side in (costs.ours, costs.walk)
    )
    if theirs < mine / 2:
        raise BenchError(f"{name} keeps too few frame pointers: {theirs:.0f} of {mine:.0f} frames")
    yield from costs.rows(f"{name} ({mine:.0f} frames; beside, {theirs:.0f})", LIMITS[name], name)


def measure_node(setting: Setting) -> Iterator[Row]:
    command = ("node", "--expose-internals", "--no-deprecation", WORKLOADS / "parse.js")
    yield from _measure(setting, "Node", partial(started, *command), "--no-runtimes")


def _go_compiler(scratch: Path) -> list[str | Path]:
    """The command that compiles a package of the standard library, as one process."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("GO")}
    env = kept | {"GOTOOLCHAIN": "local", "GOENV": "off", "GOCACHE": str(BUILD / "go-cache")}

    def go(*arguments: str) -> str:
        return run(cache_dir() / "runtimes/go/bin/go", *arguments, env=env).output

    imports = scratch / "importcfg"
    line = "{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}"
    imports.write_text(go("list", "-export", "-deps", "-f", line, GO_PACKAGE))
    files = go("list", "-f", "{{range .GoFiles}}{{$.Dir}}/{{.}}\n{{end}}", GO_PACKAGE)
    compiler = Path(go("env", "GOTOOLDIR").strip(), "compile")
    options: list[str | Path] = ["-std", "-p", GO_PACKAGE, "-importcfg", imports]
    return [compiler, *options, "-o", scratch / "package.a", *filter(None, files.splitlines())]


def measure_go(setting: Setting) -> Iterator[Row]:
    command = _go_compiler(setting.scratch)

    @contextlib.contextmanager
    def compiling() -> Iterator[Process]:
        with running(*command) as process:
            # Popen can return before exec has mapped the program.
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(0.05)
            yield process

    yield from _measure(setting, "the Go compiler", compiling)
