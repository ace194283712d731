#!/usr/bin/env python3
"""Files whose DWARF an agent reads a unit at a time, and in which a mutation still reaches it."""

import struct
import subprocess
import sys
from pathlib import Path

WORKLOADS = Path(__file__).resolve().parents[2] / "workloads/symbols"
FLAGS = "-O2 -shared -fPIC -nostartfiles -Wl,-z,noseparate-code,-z,norelro"
SHF_COMPRESSED, ELFCOMPRESS_ZSTD = 0x800, 2
ZSTD_START = bytes.fromhex("28b52ffd0038")  # no checksum, and a window of one block
BLOCK, RAW, REPEATED, LAST = 128 << 10, 0, 2, 1


def block(kind: int, size: int, content: bytes) -> bytes:
    return (size << 3 | kind).to_bytes(3, "little") + content


def stored(section: bytes, zero_blocks: int) -> bytes:
    """As a compressed section that has the bytes as they are, and zeros after them."""
    header = struct.pack("<IIQQ", ELFCOMPRESS_ZSTD, 0, len(section) + zero_blocks * BLOCK, 1)
    blocks = block(RAW, len(section), section) + block(REPEATED, BLOCK, b"\0") * zero_blocks
    return header + ZSTD_START + blocks + block(RAW | LAST, 0, b"")


def pack(path: Path) -> None:
    """The zeros make .debug_info large enough to be worth it."""
    zero_blocks = {b".debug_info": 2, b".debug_abbrev": 0, b".debug_line": 0}
    elf = bytearray(path.read_bytes())
    table, count, names_index = struct.unpack_from("<Q12xHH", elf, 40)
    (names,) = struct.unpack_from("<Q", elf, table + 64 * names_index + 24)
    for at in range(table, table + 64 * count, 64):
        name_offset, offset, size = struct.unpack_from("<I20xQQ", elf, at)
        name = bytes(elf[names + name_offset :]).split(b"\0")[0]
        if name in zero_blocks:
            section = stored(bytes(elf[offset : offset + size]), zero_blocks[name])
            elf[offset : offset + size] = bytes(size)
            elf += bytes(-len(elf) % 8)
            struct.pack_into("<QQQQ", elf, at + 8, SHF_COMPRESSED, 0, len(elf), len(section))
            elf += section
    path.write_bytes(elf)


for version, left_out in ((4, ".debug_aranges"), (5, ".comment")):
    seed = Path(sys.argv[1], f"packed{version}")
    sources = WORKLOADS / "inlined.c", WORKLOADS / "other_unit.c"
    subprocess.run(["gcc", f"-gdwarf-{version}", *FLAGS.split(), *sources, "-o", seed], check=True)
    subprocess.run(["objcopy", f"--remove-section={left_out}", seed], check=True)
    pack(seed)
