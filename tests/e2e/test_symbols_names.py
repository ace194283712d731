"""Names from symbol tables, for PLT stubs, in the vDSO and in the kernel."""

import ctypes
import re
import shutil
import struct
from pathlib import Path

import pytest

from support import CHECKOUT, WORKLOADS, build
from support.symbolizer import Symbolizer, functions, offsets, run, symbolize


def names_at(program, addresses):
    return [answer.names[-1] for answer in symbolize(program, addresses)[0]]


def test_the_best_known_alias_is_chosen():
    program = build("symbols/odd_symbols.c")
    assert set(names_at(program, functions(program)["al"])) == {"allocate"}


def test_a_symbol_without_a_size_ends_with_its_fde():
    program = build("symbols/odd_symbols.c")
    start = functions(program)["unsized"][0]
    unnamed = f"odd_symbols+{offsets(program, [start + 4])[0]:#x}"
    assert names_at(program, range(start, start + 8)) == ["unsized"] * 4 + [unnamed] * 4


def test_a_symbol_goes_on_after_one_inside_it():
    program = build("symbols/odd_symbols.c")
    assert names_at(program, functions(program)["outer"]) == ["outer", "inner", "outer", "outer"]


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_dynamic_symbols_need_no_section_headers(tmp_path, style):
    whole = build("symbols/other_unit.c", "-shared", "-fPIC", f"-Wl,--hash-style={style}")
    image = bytearray(whole.read_bytes())
    struct.pack_into("<Q", image, 0x28, 0)
    struct.pack_into("<HH", image, 0x3C, 0, 0)
    (tmp_path / "bare").write_bytes(image)
    for name, code in functions(whole, "-D").items():
        assert set(names_at(tmp_path / "bare", code)) == {name}


def test_cpp_names_have_scopes_and_template_arguments():
    program = build("symbols/templates.cc")
    names = names_at(program, [code[0] for code in functions(program).values()])
    assert "shapes::Grid<long>::median" in names
    assert not [name for name in names if name.startswith("_Z") or "[clone" in name]


def stubs_called(program, objdump):
    """The addresses in a PLT that main calls, in order; and the PLTs."""
    listing = run(objdump, "--disassemble=main", program)
    calls = [int(target, 16) for target in re.findall(r"\t(?:call|bl)\s+([0-9a-f]+) ", listing)]
    sections = re.findall(r" \.i?plt\S* +\w+ +(\w+) \w+ (\w+)", run("readelf", "-SW", program))
    plts = [range(int(start, 16), int(start, 16) + int(size, 16)) for start, size in sections]
    return [call for call in calls if any(call in plt for plt in plts)], plts


def check_stubs(program, objdump="objdump", length=6):
    stubs, plts = stubs_called(program, objdump)
    names = names_at(program, [stub + i for stub in stubs for i in range(length)])
    in_source_order = ["puts", "fflush", "strtol", "strlen", "chosen"]
    assert names == [f"{name}@plt" for name in in_source_order for _ in range(length)]
    return plts


@pytest.mark.parametrize("flags", ["", "-fno-pie -no-pie", "-Wl,-z,now"])
@pytest.mark.parametrize("linker", ["bfd", "gold", "lld", "mold"])
def test_plt_stubs_are_named_for_what_they_call(linker, flags):
    check_stubs(build("symbols/imports.c", "-O0", f"-fuse-ld={linker}", *flags.split()))


@pytest.mark.parametrize(("linker", "switch"), [("bfd", "ibtplt"), ("lld", "force-ibt")])
def test_both_halves_of_an_ibt_stub_are_named(linker, switch):
    flags = ["-O0", "-fcf-protection", f"-fuse-ld={linker}", f"-Wl,-z,{switch}"]
    program = build("symbols/imports.c", *flags)
    plts = check_stubs(program, length=16)
    names = names_at(program, [address for plt in plts for address in plt[::16]])
    assert names.count("fflush@plt") == 2


def test_the_stubs_of_a_static_program_are_named():
    program = build("symbols/imports.c", "-O0", "-static")
    stubs, _ = stubs_called(program, "objdump")
    assert names_at(program, stubs) == ["strlen@plt", "chosen@plt"]


@pytest.mark.parametrize(
    ("linker", "flags"),
    [(linker, "") for linker in ("bfd", "gold", "lld", "mold")]
    + [(linker, "-Wl,-z,force-bti,-z,pac-plt -fno-pie -no-pie") for linker in ("bfd", "lld")],
)
def test_arm64_plt_stubs_are_named(tmp_path, linker, flags):
    sysroot = run(CHECKOUT / "tools/sysroot", "arm64").strip()
    flags = ["-O0", f"--sysroot={sysroot}", f"-fuse-ld={linker}", *flags.split()]
    if linker in ("lld", "mold"):
        (tmp_path / f"ld.{linker}").symlink_to(shutil.which(f"ld.{linker}"))
        flags.append(f"-B{tmp_path}")
    run("aarch64-linux-gnu-gcc", *flags, WORKLOADS / "symbols/imports.c", "-o", tmp_path / "arm64")
    check_stubs(tmp_path / "arm64", "aarch64-linux-gnu-objdump", length=16)


def test_the_vdso_names_its_clock_and_the_body_behind_it(tmp_path):
    start, end = re.search(r"(\w+)-(\w+) .*\[vdso]", Path("/proc/self/maps").read_text()).groups()
    vdso = tmp_path / "vdso"
    vdso.write_bytes(ctypes.string_at(int(start, 16), int(end, 16) - int(start, 16)))
    entry = functions(vdso, "-D", "--without-symbol-versions")["__vdso_clock_gettime"]
    limits = [f"--start-address={entry.start}", f"--stop-address={entry.stop}"]
    jumps = re.findall(r"\tjmp +([0-9a-f]+)", run("objdump", "-d", *limits, vdso))
    bodies = [int(target, 16) + 8 for target in jumps if len(entry) < 16]
    answers = Symbolizer().at_offsets("[vdso]", offsets(vdso, [entry[0], *bodies]))
    assert {answer.names[0] for answer in answers} == {"__vdso_clock_gettime"}


@pytest.mark.parametrize("prefix", [[], ["setpriv", "--bounding-set=-bpf,-sys_admin"]])
def test_kernel_names_are_those_of_proc_kallsyms_with_and_without_bpf(prefix):
    # This loads a BPF program, which must then have a name itself.
    assert not Symbolizer().at_offsets("[kernel]", [0x1000])[0].named
    symbolizer = Symbolizer(prefix=prefix)
    names = {}
    for address, kind, name, *_ in map(str.split, Path("/proc/kallsyms").read_text().splitlines()):
        if kind in "tT":
            names.setdefault(int(address, 16), []).append(name)
    ours = [address for address in names if names[address][0].endswith("_look_up")]
    answers = symbolizer.at_offsets("[kernel]", sorted(names)[:20000:100])
    assert all(answer.frames[0].raw_name in names[answer.address] for answer in answers)
    programs = symbolizer.at_offsets("[kernel]", [address + 4 for address in ours])
    assert any(re.fullmatch(r"bpf_prog_\w+_look_up", answer.names[0]) for answer in programs)


def test_hidden_kernel_names_stay_hidden_and_one_line_says_why(tmp_path):
    (tmp_path / "kallsyms").write_text("0000000000000000 T _text\n")
    script = f'mount --bind {tmp_path}/kallsyms /proc/kallsyms && exec "$@"'
    address = int(re.search(r"(\w+) T schedule\n", Path("/proc/kallsyms").read_text())[1], 16)
    symbolizer = Symbolizer(prefix=["unshare", "--mount", "sh", "-c", script, "sh"])
    answers = symbolizer.at_offsets("[kernel]", [address, address + 1])
    assert [answer.names for answer in answers] == [["[kernel]"]] * 2
    (line,) = symbolizer.finish().splitlines()
    assert "kptr_restrict" in line
