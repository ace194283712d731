"""A Rust binary with a gigabyte of DWARF, within the agent's default memory limit."""

import random
import re
import resource
from pathlib import Path

from support.symbolizer import LLVM_ADDR2LINE, PLAIN, Symbolizer, addr2line, assert_like, run

# What symbols get of the default 256M.
BUDGET = 96 << 20


def link_copies_of_std(folder):
    """rustc's own DWARF, many times over: compiling that much would take an hour."""
    (archive,) = Path(run("rustc", "--print=target-libdir").strip()).glob("libstd-*.rlib")
    run("ar", "x", archive, cwd=folder)
    objects = list(folder.glob("*.o"))
    listing = run("size", "-A", *objects)
    each = sum(map(int, re.findall(r"^\.debug_(?:info|line|ranges) +(\d+)", listing, re.M)))
    options = ["-shared", "-Bsymbolic", "-zmuldefs", "-znotext", "-o", folder / "large"]
    run("ld.lld", *options, *objects * ((1 << 30) // each + 1))
    return folder / "large"


def test_every_unit_of_a_gigabyte_of_debug_data_is_read_within_the_budget(tmp_path):
    program = link_copies_of_std(tmp_path)
    text = re.search(r"\.text +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", program))
    start, size = (int(field, 16) for field in text.groups())
    addresses = sorted(random.Random(1).sample(range(start, start + size), 20000))

    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    with Symbolizer("-m", BUDGET, program=PLAIN) as symbolizer:
        answers = symbolizer.at(program, addresses)
        assert symbolizer.finish() == ""
    seconds = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
    print(f"\n{seconds:.1f} s of CPU, {symbolizer.usage.peak_resident >> 20} MiB resident at most")

    assert symbolizer.usage.peak_resident < BUDGET
    assert_like(answers[::200], addr2line(program, addresses[::200], LLVM_ADDR2LINE))
    program.unlink()
