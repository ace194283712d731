"""Asks the symbolizer about addresses, and binutils and LLVM for the right answers."""

import re
import shutil
import subprocess
from collections import namedtuple
from pathlib import Path

from .paths import BUILD
from .processes import Process

CHECKED = BUILD / "symbols/symbolize-checked"
PLAIN = BUILD / "symbols/symbolize"
LLVM_ADDR2LINE = shutil.which("llvm-addr2line-16") or "llvm-addr2line"

Frame = namedtuple("Frame", "name raw_name file line start_line")
Usage = namedtuple("Usage", "accounted peak_resident")


class Answer(namedtuple("Answer", "address named frames")):
    @property
    def names(self):
        """Innermost first."""
        return [frame.name for frame in self.frames]


def run(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stderr}"
    return done.stdout


def build_id(path):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", path))[1]


def functions(path, *options):
    """Each function's addresses, by its symbol. One without a size has only its first."""
    listing = run("nm", "--defined-only", "--format=posix", *options, path)
    rows = [[*line.split(), "1"] for line in listing.splitlines()]
    return {
        name: range(int(start, 16), int(start, 16) + int(size, 16))
        for name, kind, start, size, *_ in rows
        if kind in "tTwW"
    }


def offsets(path, addresses):
    loads = re.findall(r"LOAD +(\w+) (\w+) \w+ (\w+)", run("readelf", "-lW", path))
    segments = [[int(field, 16) for field in load] for load in loads]
    return [
        address - start + offset
        for address in addresses
        for offset, start, size in segments
        if start <= address < start + size
    ]


def addr2line(path, addresses, program="addr2line"):
    """For each address, (function, file's base name, line) of each frame, innermost first."""
    listing = run(program, "-aif", "-e", path, input="\n".join(map(hex, addresses)))
    blocks = [block.splitlines() for block in re.split(r"^0x\w+\n", listing, flags=re.M)[1:]]
    place = re.compile(r"(?:.*/)?(.*):(\d*)")
    return [
        [
            (name, found[1].strip("?"), int(found[2] or 0))
            for name, found in zip(lines[::2], map(place.match, lines[1::2]), strict=True)
        ]
        for lines in blocks
    ]


def without_outer_name(frames):
    """The function's own name comes from its symbol, and has tests of its own."""
    *inlined, (_, file, line) = frames
    return [*inlined, (file, line)]


def assert_like(answers, expected):
    assert any(len(frames) > 2 for frames in expected)
    for answer, frames in zip(answers, expected, strict=True):
        ours = [(frame.raw_name, Path(frame.file).name, frame.line) for frame in answer.frames]
        # Outside DWARF, addr2line gives the file from a symbol.
        if frames[-1][2] or ours[-1][2]:
            assert without_outer_name(ours) == without_outer_name(frames), hex(answer.address)


class Symbolizer(Process):
    """tests/symbols/symbolize.c, which keeps what it knows from one question to the next."""

    def __init__(self, *options, prefix=(), program=CHECKED, **keywords):
        super().__init__(*prefix, program, *options, **keywords)
        self._lines = 0
        self.usage = None

    def _exchange(self, questions):
        self.send("".join(f"{question}\n" for question in questions))
        first, self._lines = self._lines, self._lines + len(questions)
        with self._changed:
            self._changed.wait_for(
                lambda: self._output["stdout"].count(b"\n") >= self._lines or not self._open, 120
            )
        lines = [line.split("\t") for line in self.stdout.split("\n")[first:-1]]
        assert len(lines) == len(questions), self.stderr
        self.usage = Usage(*map(int, lines.pop()))
        return lines

    def at_offsets(self, path, offsets):
        """Answers as for one profile, which ends with a trim."""
        answers = []
        for address, named, *fields in self._exchange(
            [*(f"{o:x} {path}" for o in offsets), "trim"]
        ):
            frames = zip(*[iter(fields)] * 5, strict=True)
            frames = [Frame(*frame[:3], *map(int, frame[3:])) for frame in frames]
            answers.append(Answer(int(address, 16), named == "1", frames))
        return answers

    def at(self, path, addresses):
        return self.at_offsets(path, offsets(path, addresses))

    def wait_for_downloads(self):
        self._exchange(["wait"])

    def finish(self):
        """Returns what it logged. A leak makes it fail."""
        self.popen.stdin.close()
        assert self.wait() == 0, self.stderr
        return self.stderr


def symbolize(path, addresses, *options, **keywords):
    """The answers, and what was logged."""
    with Symbolizer(*options, **keywords) as symbolizer:
        return symbolizer.at(path, addresses), symbolizer.finish()
