"""Lines and inlined frames, at every byte of a program, against addr2line."""

import random
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import WORKLOADS, build, runtime
from support.symbolizer import (
    LLVM_ADDR2LINE,
    PLAIN,
    Symbolizer,
    addr2line,
    assert_like,
    functions,
    run,
    symbolize,
)

C_SOURCES = ["symbols/inlined.c", "symbols/other_unit.c"]
CLANG = shutil.which("clang-16") or "clang"
LLVM_DWP = shutil.which("llvm-dwp-16") or "llvm-dwp"
LIBC = Path(run("gcc", "-print-file-name=libc.so.6").strip()).resolve()


def all_code(program):
    return sorted({address for code in functions(program).values() for address in code[:4000]})


def check(program, *options, truth=None, judge=LLVM_ADDR2LINE):
    addresses = all_code(truth or program)
    answers, log = symbolize(program, addresses, *options)
    assert_like(answers, addr2line(truth or program, addresses, judge))
    assert log == ""


@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-5",
        "-gdwarf-4",
        "-gdwarf-3 -no-pie",
        "-g1 -O3",
        "-g -gz",
        "-g -Wl,--compress-debug-sections=zstd",
        "-g -ffunction-sections -Wl,--gc-sections",
    ],
)
def test_gcc_lines_and_inlined_frames_are_those_of_addr2line(flags):
    check(build(C_SOURCES, *flags.split()), judge="addr2line")


@pytest.mark.parametrize("flags", ["-flto", "-gdwarf64"])
def test_what_binutils_misreads_is_as_llvm_reads_it(flags):
    check(build(C_SOURCES, "-g", flags))


def test_sections_compressed_the_old_way_are_read():
    check(build(C_SOURCES, "-g", "-gz=zlib-gnu"), truth=build(C_SOURCES, "-g"))


@pytest.mark.parametrize("flags", ["-g", "-gdwarf-4 -fuse-ld=lld", "-gline-tables-only"])
def test_clang_needs_no_aranges(flags):
    program = build(C_SOURCES, *flags.split(), compiler=CLANG)
    assert ".debug_aranges" not in run("readelf", "-SW", program)
    check(program)


def test_aranges_may_cover_only_some_units():
    other = build(C_SOURCES[1], "-g", "-c", compiler=CLANG, name="other.o")
    check(build(C_SOURCES[0], "-g", other))


def test_cpp_lambdas_and_local_classes_have_their_inlined_frames():
    check(build("symbols/templates.cc", "-g"))


def test_a_frame_has_its_whole_path_and_its_first_line():
    program = build(C_SOURCES, "-g")
    answers, _ = symbolize(program, functions(program)["work"])
    frames = next(answer.frames for answer in answers if len(answer.frames) == 3)
    assert [frame.name for frame in frames] == ["innermost", "middle", "work"]
    for frame in frames:
        assert f" {frame.name}(" in Path(frame.file).read_text().split("\n")[frame.start_line - 1]


def test_without_lines_there_is_one_frame_with_the_same_name():
    program = build(C_SOURCES, "-g")
    answers, _ = symbolize(program, functions(program)["work"], "-n")
    assert {(frame.name, frame.line) for a in answers for frame in a.frames} == {("work", 0)}


def build_split(folder, compiler, version):
    """The program, and the same code with its DWARF in one piece."""
    sources = [WORKLOADS / source for source in C_SOURCES]
    run(compiler, "-O2", version, "-gsplit-dwarf", "-c", *sources, cwd=folder)
    run(compiler, "inlined.o", "other_unit.o", "-o", "split", cwd=folder)
    return folder / "split", build(C_SOURCES, version, compiler=compiler)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
@pytest.mark.parametrize("compiler", ["gcc", CLANG])
def test_split_dwarf_gives_what_whole_dwarf_does(tmp_path, compiler, version):
    program, whole = build_split(tmp_path, compiler, version)
    check(program, truth=whole)


@pytest.mark.parametrize(
    ("compiler", "version", "packer"), [("gcc", "-gdwarf-4", "dwp"), (CLANG, "-gdwarf-5", LLVM_DWP)]
)
def test_a_dwp_package_stands_for_its_dwo_files(tmp_path, compiler, version, packer):
    program, whole = build_split(tmp_path, compiler, version)
    run(packer, "-o", "split.dwp", "inlined.dwo", "other_unit.dwo", cwd=tmp_path)
    for file in tmp_path.glob("*.dwo"):
        file.unlink()
    check(program, truth=whole)


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_a_fifo_for_a_dwo_file_costs_only_the_inlined_frames(tmp_path, version):
    program, _ = build_split(tmp_path, "gcc", version)
    (tmp_path / "inlined.dwo").unlink()
    run("mkfifo", tmp_path / "inlined.dwo")
    answers, log = symbolize(program, functions(program)["work"])
    assert all(answer.names == ["work"] and answer.frames[0].line for answer in answers)
    assert log.count("split debug data was not found: inlined.dwo") == 1


def test_a_dwo_file_of_another_build_is_reported_and_not_used(tmp_path):
    program, _ = build_split(tmp_path, "gcc", "-g")
    shutil.copy(tmp_path / "other_unit.dwo", tmp_path / "inlined.dwo")
    answers, log = symbolize(program, functions(program)["work"])
    assert all(answer.names == ["work"] for answer in answers)
    assert f"another build is not used: {tmp_path}/inlined.dwo" in log


@pytest.mark.parametrize("options", [[], ["--dwarf-5"], ["--relative"]])
def test_dwz_supplements_are_followed(tmp_path, options):
    whole = build("symbols/templates.cc", "-g")
    copies = [shutil.copy(whole, tmp_path / name) for name in ("one", "two")]
    run("dwz", *options, "-m", tmp_path / "common.debug", *copies)
    check(copies[0], truth=whole)


def test_a_fifo_for_a_supplement_leaves_names_and_lines(tmp_path):
    copies = [shutil.copy(build(C_SOURCES, "-g"), tmp_path / name) for name in ("one", "two")]
    run("dwz", "-m", tmp_path / "common.debug", *copies)
    (tmp_path / "common.debug").unlink()
    run("mkfifo", tmp_path / "common.debug")
    answers, log = symbolize(copies[0], functions(copies[0])["work"])
    assert all(answer.names[-1] == "work" and answer.frames[-1].line for answer in answers)
    assert log.count("(dwz) was not found") == 1


@pytest.mark.parametrize(
    ("mangling", "name"),
    [
        ([], r"generic::geometry::Ring<T>::perimeter|<generic::geometry::Ring<u32>>::perimeter"),
        (["-Csymbol-mangling-version=v0"], r"<generic::geometry::Ring<u32>>::perimeter"),
    ],
)
def test_rust_has_readable_names_and_its_inlined_frames(tmp_path, mangling, name):
    program = tmp_path / "generic"
    run("rustc", "-O", "-g", *mangling, WORKLOADS / "symbols/generic.rs", "-o", program)
    addresses = next(code for symbol, code in functions(program).items() if "perimeter" in symbol)
    answers, _ = symbolize(program, addresses)
    assert_like(answers, addr2line(program, addresses, LLVM_ADDR2LINE))
    assert all(re.fullmatch(name, answer.names[-1]) for answer in answers)
    assert not any(re.search(r"^_[RZ]|::h[0-9a-f]{16}", n) for a in answers for n in a.names)


def test_stripped_go_is_named_from_its_own_table(tmp_path):
    (tmp_path / "main.go").write_text("package main\n\nfunc main() {\n\tprintln(1)\n}\n")
    go = runtime("go", "go")
    run(go, "build", "-ldflags=-w", "-o", "whole", "main.go", cwd=tmp_path)
    run("strip", "-o", "stripped", "whole", cwd=tmp_path)
    answers, _ = symbolize(tmp_path / "stripped", functions(tmp_path / "whole")["main.main"][:1])
    assert answers[0].frames == [("main.main", "main.main", str(tmp_path / "main.go"), 3, 3)]


def libc_sample():
    return sorted({code[len(code) // 2] for code in functions(LIBC, "-D").values()})[::8]


def test_a_small_budget_changes_no_answer_and_holds():
    program, addresses = build("symbols/templates.cc", "-g"), libc_sample()
    budget = 22 << 20
    expected, _ = symbolize(LIBC, addresses, program=PLAIN)
    assert sum(len(answer.frames) > 1 for answer in expected) > 20
    with Symbolizer("-m", budget, program=PLAIN) as symbolizer:
        # The same file under other paths counts as other files.
        for path in (LIBC, f"/{LIBC}", f"//{LIBC}", program, LIBC):
            answers = symbolizer.at(path, all_code(program) if path == program else addresses)
            assert path == program or answers == expected
            assert symbolizer.usage.accounted <= budget


def test_units_kept_from_earlier_profiles_give_the_same_answers():
    addresses = libc_sample()[:40]
    expected, _ = symbolize(LIBC, addresses)
    with Symbolizer() as symbolizer:
        for first in range(4):
            assert symbolizer.at(LIBC, addresses[first::4]) == expected[first::4]


def test_compressed_debug_data_beyond_the_budget_leaves_the_symbols():
    answers, log = symbolize(LIBC, libc_sample(), "-m", 2 << 20)
    assert all(answer.named and not answer.frames[0].line for answer in answers)
    assert log.count("does not fit the memory limit") == 1


def test_idle_debug_data_is_given_back_and_its_answers_are_kept():
    with Symbolizer() as symbolizer:
        addresses = libc_sample()
        first = symbolizer.at(LIBC, addresses)
        assert symbolizer.usage.accounted > 4 << 20
        for _ in range(10):
            assert symbolizer.at(LIBC, addresses) == first
        assert symbolizer.usage.accounted < 1 << 20


def test_a_small_file_that_would_make_libdw_take_gigabytes_keeps_its_symbols(tmp_path):
    """Each of many units starts with the last abbreviation of one long table."""
    count = 16000

    def code(number):
        return bytes([number & 0x7F | 0x80, number >> 7])

    abbreviations = b"".join(code(number) + b"\x11\0\0\0" for number in range(1, count + 1))
    (tmp_path / "abbrev").write_bytes(abbreviations + b"\0")
    (tmp_path / "info").write_bytes((struct.pack("<IHIB", 9, 4, 0, 8) + code(count)) * count)
    sections = [f"--add-section=.debug_{name}={tmp_path / name}" for name in ("abbrev", "info")]
    program = tmp_path / "program"
    run("objcopy", *sections, build(C_SOURCES), program)
    with Symbolizer(
        "-m", 32 << 20, prefix=["prlimit", f"--as={1 << 30}"], program=PLAIN
    ) as symbolizer:
        answers = symbolizer.at(program, functions(program)["work"])
        assert all(answer.names == ["work"] for answer in answers)
        assert symbolizer.usage.peak_resident < 128 << 20
        assert symbolizer.finish().count("too much time or memory") == 1


@pytest.mark.parametrize(
    "compiler, flags",
    [
        ("gcc", "-gdwarf-5 -gz"),
        ("gcc", "-gdwarf-3 -gz=zlib-gnu"),
        ("gcc", "-g -gdwarf64 -Wl,--compress-debug-sections=zstd"),
        ("gcc", "-g -gz -flto"),
        (CLANG, "-g -gz"),
    ],
)
def test_debug_data_that_stays_compressed_gives_the_same_frames(compiler, flags):
    sources = ["symbols/many_types.c", *C_SOURCES]
    program = build(sources, *flags.split(), "-fno-eliminate-unused-debug-types", compiler=compiler)
    answers, log = symbolize(program, all_code(program), "-c")
    assert any(len(answer.frames) > 2 for answer in answers)
    assert (answers, log) == symbolize(program, all_code(program))


@pytest.mark.parametrize("when", ["before", "after"])
def test_damage_to_debug_data_that_stays_compressed_costs_no_name(when, tmp_path):
    """The damage is done before or after the sections are compressed."""
    sources = ["symbols/many_types.c", *C_SOURCES]
    program = build(sources, "-g", "-fno-eliminate-unused-debug-types")
    compress = "objcopy", "--compress-debug-sections"
    addresses, dice, damaged = all_code(program), random.Random(1), tmp_path / program.name
    names = [answer.names[-1] for answer in symbolize(program, addresses, "-n")[0]]
    for section in ("info", "abbrev", "line"):
        run(*(compress if when == "after" else ["cp"]), program, damaged)
        found = re.search(rf"debug_{section} +\w+ +\w+ (\w+) (\w+)", run("readelf", "-SW", damaged))
        end, data = int(found[1], 16) + int(found[2], 16), bytearray(damaged.read_bytes())
        for _ in range(8):
            data[end - 1 - dice.randrange(min(int(found[2], 16) // 2, 600))] ^= 0xFF
        damaged.write_bytes(data)
        if when == "before":
            run(*compress, damaged)
        answers, log = symbolize(damaged, addresses, "-c")
        assert [answer.names[-1] for answer in answers] == names
        assert when == "before" or str(damaged) in log


def test_libc_is_named_alike_in_less_memory_if_its_debug_data_stays_compressed():
    addresses = sorted({at for code in functions(LIBC, "-D").values() for at in code[::97]})
    answers, memory = [], []
    for options in ([], ["-c"]):
        with Symbolizer(*options, program=PLAIN) as symbolizer:
            symbolizer.at(LIBC, addresses[:1])
            memory.append(symbolizer.usage.accounted)
            answers.append(symbolizer.at(LIBC, addresses))
    assert sum(bool(answer.frames[0].line) for answer in answers[0]) > len(addresses) / 2
    assert answers[0] == answers[1]
    assert memory[1] < 0.55 * memory[0]
