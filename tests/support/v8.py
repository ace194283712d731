"""The builds of Node.js to test, and what the tests of V8 share."""

import array
import functools
import itertools
import re
import shutil
import subprocess
from pathlib import Path

from .interpreters import start, versions
from .paths import WORKLOADS, runtime
from .runtimes import wait_for_cpu_time
from .steps import Steps

PROGRAMS = WORKLOADS / "v8"
# The system's is the oldest.
NODES = ["system", *versions("node-")]


def node(version):
    return Path(shutil.which("node")) if version == "system" else runtime(version, "node")


@functools.cache
def major(version):
    return int(subprocess.check_output([node(version), "-p", "parseInt(process.versions.node)"]))


@functools.cache
def v8_file(version):
    """The program, or its libnode."""
    libraries = subprocess.check_output(["ldd", node(version)], text=True)
    found = re.search(r"libnode\S* => (\S+)", libraries)
    return Path(found[1] if found else node(version)).resolve()


def start_node(version, program, *arguments, flags=()):
    return start(node(version), *flags, PROGRAMS / program, *arguments)


def javascript(stack):
    """The names of a folded stack's frames of generated or interpreted code, inlined or not."""
    names, is_inside = [], False
    for frame in stack.user:
        # Native functions are inlined too, but in native ones.
        is_inside = frame.endswith("_[j]") or (is_inside and frame.endswith("_[i]"))
        if is_inside:
            names.append(frame[: -len("_[j]")])
    return names


@functools.cache
def _builtins(file):
    """Their file offsets: the largest gap in the index of its CFI, which is in the same order."""
    headers = subprocess.check_output(["readelf", "-lW", file], text=True)
    offset, address = (
        int(field, 16) for field in re.search(r"GNU_EH_FRAME +(\w+) (\w+)", headers).groups()
    )
    text_offset, text = (
        int(field, 16) for field in re.search(r"LOAD +(\w+) (\w+).* R E ", headers).groups()
    )
    with open(file, "rb") as elf:
        elf.seek(offset + 8)
        rows = array.array("i", elf.read(8 * int.from_bytes(elf.read(4), "little")))
    gap = max(itertools.pairwise(rows[::2]), key=lambda pair: pair[1] - pair[0])
    return [address + each - text + text_offset for each in gap]


def _code_ranges(pid, version):
    """Generated code, and each mapping of the builtins."""
    first, last = _builtins(v8_file(version))
    for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
        addresses, permissions, offset, _, _, *path = line.split()
        start, end = (int(address, 16) for address in addresses.split("-"))
        bias = start - int(offset, 16)
        if "x" in permissions and not path:
            yield addresses
        elif "x" in permissions and path == [str(v8_file(version))]:
            yield f"{max(start, bias + first):x}-{min(end, bias + last):x}"


def judge(version, process, enough):
    """Single-steps the main thread, until so many instructions have been judged."""
    steps = Steps()
    for _ in range(40):
        steps.take(process.pid, 25000, _code_ranges(process.pid, version))
        if steps.totals["steps"] >= enough:
            break
        wait_for_cpu_time(process.pid, 0.2)
    assert steps.totals["steps"] >= enough
    steps.assert_true(most_marked=0.005)
