"""`ebpfprof table`, and through it the ways in which a file can carry its CFI."""

import ctypes
import re
import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from support import build, ebpfprof

TOUR = "judged/tour.c"
NO_EH_FRAME = ("-g", "-fno-asynchronous-unwind-tables", "-fno-unwind-tables")
CLANG = shutil.which("clang-16") or "clang"
LLD_FOLDER = Path(shutil.which("ld.lld-16") or shutil.which("ld.lld") or "").resolve().parent


def table(*arguments):
    run = ebpfprof("table", *arguments)
    assert run.status == 0, run.stderr
    return run.stdout


def summary(*arguments):
    pairs = re.findall(r"# (.*): (\d+)", table("--summary", *arguments))
    return {name: int(value) for name, value in pairs}


def rows(*arguments):
    found = re.findall(r"^(\w+)-(\w+) (.*)", table(*arguments), re.MULTILINE)
    return [(int(start, 16), int(end, 16), rule) for start, end, rule in found]


def rule_at(all_rows, address):
    return next((rule for start, end, rule in all_rows if start <= address < end), "none")


def address_of(program, name):
    symbols = subprocess.check_output(["nm", program], text=True)
    return int(re.search(rf"^(\w+) [tT] {name}$", symbols, re.MULTILINE)[1], 16)


def instructions(program, objdump, *options):
    listing = subprocess.check_output([objdump, "-d", "--no-show-raw-insn", *options, program])
    found = re.findall(r"^ +([0-9a-f]+):\t(.*)", listing.decode(), re.MULTILINE)
    return [(int(address, 16), " ".join(text.split())) for address, text in found]


def without_section_headers(program, path):
    data = bytearray(program.read_bytes())
    struct.pack_into("<Q", data, 0x28, 0)
    struct.pack_into("<HH", data, 0x3C, 0, 0)
    path.write_bytes(data)
    return path


def test_an_address_gives_its_rule_and_so_does_its_file_offset():
    program = build(TOUR, "-no-pie")
    start = address_of(program, "large_frame")
    assert table(program, f"{start:x}").endswith(" cfa=rsp+8 ra=[cfa-8]\n")
    assert table("--offset", program, hex(start - 0x400000)) == table(program, hex(start))
    assert table(program, hex(address_of(program, "_start"))).endswith(" root\n")


@pytest.mark.parametrize("flags", [[], ["-static"]])
def test_a_file_without_section_headers_has_the_same_rules(flags, tmp_path):
    program = build(TOUR, *flags)
    stripped = without_section_headers(program, tmp_path / "stripped")
    assert summary(stripped)["code from eh_frame"] == summary(program)["code from eh_frame"]
    assert len(set(rows(program)) - set(rows(stripped))) < 10


@pytest.mark.parametrize("compression", ["none", "zlib", "zlib-gnu", "zstd"])
def test_debug_frame_gives_the_rules_that_eh_frame_would(compression, tmp_path):
    program, built = tmp_path / "tour", build(TOUR, *NO_EH_FRAME)
    compress = f"--compress-debug-sections={compression}"
    subprocess.run(["objcopy", compress, built, program], check=True)
    assert summary(program)["code from debug_frame"] > 1000
    assert rows(program) == rows(build(TOUR))


def test_debug_frame_is_found_in_a_separate_file(tmp_path):
    built = build(TOUR, *NO_EH_FRAME)
    for arguments in (
        ["--only-keep-debug", built, "tour.debug"],
        ["--strip-all", "--add-gnu-debuglink=tour.debug", built, "tour"],
    ):
        subprocess.run(["objcopy", *arguments], cwd=tmp_path, check=True)
    assert rows(tmp_path / "tour") == rows(built)
    (tmp_path / "tour.debug").unlink()
    assert summary(tmp_path / "tour")["code from debug_frame"] == 0


def test_the_vdso_is_covered(tmp_path):
    span = re.search(r"(\w+)-(\w+) .*\[vdso\]", Path("/proc/self/maps").read_text())
    start, end = int(span[1], 16), int(span[2], 16)
    (tmp_path / "vdso").write_bytes(ctypes.string_at(start, end - start))
    found = summary(tmp_path / "vdso")
    assert found["code from eh_frame"] > 10 * found["code without rules"]
    assert found["unsupported rows"] == found["malformed entries"] == 0


@pytest.mark.parametrize(
    "flags",
    [
        "-fuse-ld=bfd",
        "-fuse-ld=bfd -Wl,-z,force-bti,-z,pac-plt -no-pie -fno-pie",
        "-fuse-ld=lld",
        "-fuse-ld=lld -Wl,-z,force-bti,-z,pac-plt",
    ],
)
def test_an_arm64_plt_is_a_leaf_but_after_the_push_in_its_head(flags):
    target = ("--target=aarch64-linux-gnu", f"-B{LLD_FOLDER}", "-mbranch-protection=standard")
    program = build(TOUR, *target, *flags.split(), compiler=CLANG)
    all_rows, expected = rows(program), "cfa=sp ra=x30"
    plt = instructions(program, "aarch64-linux-gnu-objdump", "-j", ".plt")
    assert len(plt) > 50
    for address, text in plt:
        assert text == "nop" or rule_at(all_rows, address) == expected, hex(address)
        if text.startswith("stp"):
            expected = "cfa=sp+16 ra=x30"
        elif text.startswith("br"):
            expected = "cfa=sp ra=x30"


def test_arm64s_lazy_binding_counts_the_words_that_the_plt_has_pushed():
    command = ["aarch64-linux-gnu-gcc", "-print-file-name=ld-linux-aarch64.so.1"]
    loader = subprocess.check_output(command, text=True).strip()
    code, all_rows = instructions(loader, "aarch64-linux-gnu-objdump"), rows(loader)
    first = [text for _, text in code].index("stp x8, x9, [sp, #-208]!") - 1
    size = 16
    for address, text in code[first:]:
        expected = f"cfa=sp+{size} ra=[cfa-8]" if size else "cfa=sp ra=x30"
        assert rule_at(all_rows, address) == expected, text
        if text.startswith("br"):
            break
        if moved := re.search(r"\[sp(?:, #(-\d+)\]!|\], #(\d+))", text):
            size -= int(moved[1] or moved[2])
    assert size == 0


def test_a_large_table_takes_under_three_bytes_a_row():
    cc1plus = subprocess.check_output(["g++", "-print-prog-name=cc1plus"], text=True).strip()
    found = summary(cc1plus)
    assert found["rows"] > 100_000 and found["bytes"] < 3 * found["rows"]


@pytest.mark.parametrize(
    "arguments, status, message",
    [
        ([], 2, "takes a FILE"),
        (["--bad", "/bin/sh"], 2, "unknown option '--bad'"),
        (["/bin/sh", "main"], 2, "not an address"),
        (["/bin/sh", "0xffffffffff"], 1, "has no code at 0xffffffffff"),
        (["/no/such/file"], 1, "No such file"),
        (["/"], 1, "not a regular file"),
        ([__file__], 1, "not a well-formed ELF file"),
    ],
)
def test_bad_input_gets_a_clear_error(arguments, status, message):
    run = ebpfprof("table", *arguments)
    assert (run.status, run.stdout) == (status, "")
    assert message in run.stderr


def test_a_32_bit_file_is_named_as_such(tmp_path):
    subprocess.run(["as", "--32", "/dev/null", "-o", tmp_path / "empty.o"], check=True)
    run = ebpfprof("table", tmp_path / "empty.o")
    assert run.status == 1 and "32-bit" in run.stderr
