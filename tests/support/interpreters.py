"""What the tests of all interpreters share: which builds to take, and frames with their lines."""

import gzip
import json
import os
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path

from .chance import statistical
from .expect import assert_enough
from .folded import without_place
from .paths import CHECKOUT
from .processes import Process
from .protobuf import message, number, numbers
from .runtimes import generated, sample_for

# `make test-interpreters` sets it.
EVERY_VERSION = bool(os.environ.get("EBPFPROF_DEV_EVERY_VERSION"))


def versions(prefix):
    """The folders of conda.list that begin so; with EVERY_VERSION, those of the wider list too."""
    lists = ["conda.list", *(["interpreters/conda.list"] if EVERY_VERSION else [])]
    text = "\n".join((CHECKOUT / "tools/packages" / name).read_text() for name in lists)
    return re.findall(rf"^{prefix}\S*", text, re.MULTILINE)


@dataclass(frozen=True)
class Frame:
    name: str
    file: str
    line: int
    interpreted: bool


@dataclass
class Sample:
    frames: list  # from the outermost, with the mark of a cut stack
    count: int

    @property
    def truncated(self):
        return bool(self.frames) and self.frames[0].name.startswith("[truncated: ")

    @property
    def interpreted(self):
        return [[frame.name, frame.file, frame.line] for frame in self.frames if frame.interpreted]


def read_samples(file, value=0):
    """Of a pprof file. An interpreted frame has a source file and no address."""
    profile = message(gzip.decompress(Path(file).read_bytes()))
    strings = [text.decode() for text in profile[6]]
    functions = {function[1][0]: function for function in map(message, profile[5])}

    def frame(line, address):
        function = functions[number(line, 1)]
        name, source = strings[number(function, 2)], strings[number(function, 4)]
        name = name if address else without_place(name)
        return Frame(name, source, number(line, 2), bool(source) and not address)

    locations = {
        number(location, 1): [frame(message(line), number(location, 3)) for line in location[4]]
        for location in map(message, profile[4])
    }
    return [
        Sample(
            [frame for each in numbers(sample, 1) for frame in locations[each]][::-1],
            numbers(sample, 2)[value],
        )
        for sample in map(message, profile[2])
    ]


def commonest(samples):
    """Of the whole ones: a walk that a stall has cut weighs as much as that stall."""
    return max((each for each in samples if not each.truncated), key=lambda each: each.count)


def sample_with_lines(pid, seconds=0.3, *options):
    """The run, and its samples."""
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "cpu.pb.gz")
        run = sample_for(pid, seconds, "--no-inline", "-o", file, *options)
        return run, read_samples(file)


def start(*command, **options):
    return Process(*command, **options).wait_for("ready")


def own_backtrace(process):
    """What it printed after "truth": each frame's name, file and line, from the outermost."""
    return json.loads(re.search(r"^truth (.*)", process.stdout, re.MULTILINE)[1])


def assert_agrees(samples, callers, inner):
    """Every whole stack has exactly these callers, and then functions with the `inner` names."""
    whole = [sample for sample in samples if not sample.truncated]
    for sample in whole:
        frames = sample.interpreted
        assert frames[: len(callers)] == callers
        assert [name for name, _, _ in frames[len(callers) :]] == inner
    with statistical():
        total = sum(sample.count for sample in samples)
        assert total >= 30
        assert sum(sample.count for sample in whole) >= 0.99 * total


def assert_all_begin_with(stacks, language, *outermost):
    """To copy a page after a fork, the kernel unmaps it: that may cost a name, or mark a stack."""
    for stack in stacks.where(lambda stack: stack.user):
        names = generated(stack)[: len(outermost)]
        if "exc_page_fault_[k]" not in stack.kernel:
            assert not stack.truncated and tuple(names) == outermost, stack
        elif not stack.truncated:
            pairs = zip(names, outermost, strict=True)
            assert all(name in (true, f"[{language}]") for name, true in pairs), stack
    assert_enough(stacks)


def line_of(file, text):
    (found,) = (n for n, line in enumerate(file.read_text().splitlines(), 1) if text in line)
    return found
