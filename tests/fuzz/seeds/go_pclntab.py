#!/usr/bin/env python3
"""Fills a folder with a small function table in each of Go's formats."""

import struct
import sys
from pathlib import Path

# As in tests/support/bare_elf.h.
CODE, DATA = 0x100, 0x10000000
NAMES = [b"main.f", b"runtime.asmcgocall", b"runtime.mcall", b"runtime.asyncPreempt"]
# A frame; a switch of stack; two stores and a call; the way back.
BODY = bytes.fromhex("554889e5 488b6638 48897c2408 48893c24 ffd0 4889f4 5dc3").ljust(32, b"\xcc")
# At 1, the depths; at 8, a value of 0 throughout; at 11, of 0 and then none.
VALUES = bytes([0, 2, 1, 16, 22, 15, 1, 0, 2, 24, 0, 2, 8, 1, 16, 0])
TREE, HEADER = 128, 160


def record(version, index, name):
    entry = struct.pack("<Q", CODE + 32 * index) if version == 16 else struct.pack("<I", 32 * index)
    fields = struct.pack("<8I", name, 0, 0, 1, 8, 8, 3, 0) + bytes(4 * (version == 20))
    tree = struct.pack("<4Q", 0, 0, 0, DATA + TREE) if version == 16 else bytes(16)
    return entry + fields + bytes([0, 2 * (index > 0), 0, 4]) + struct.pack("<3I", 0, 0, 11) + tree


def functions(version, names):
    pair, base = ("<QQ", CODE) if version == 16 else ("<II", 0)
    records = [record(version, index, names.index(name)) for index, name in enumerate(NAMES)]
    first = struct.calcsize(pair) * (len(NAMES) + 1)
    index = b"".join(
        struct.pack(pair, base + 32 * number, first + number * len(records[0]))
        for number in range(len(NAMES) + 1)
    )
    return index + b"".join(records)


def program(version, magic):
    names = b"\0".join([*NAMES, b""])
    parts = [names, bytes(4), b"f.s\0", VALUES, functions(version, names)]
    parts = [part + bytes(-len(part) % 8) for part in parts]
    header = struct.pack("<I4BQQ", magic, 0, 0, 1, 8, len(NAMES), 1) + bytes(8 * (version > 16))
    offsets = [len(header) + 40 + sum(map(len, parts[:number])) for number in range(5)]
    module = [0] * 41
    module[:2] = DATA + HEADER, DATA + HEADER + offsets[0]
    module[22], module[38], module[40] = CODE, DATA + TREE, DATA + TREE
    call = struct.pack("<5I", 0, 0, 12, 0, 12).ljust(HEADER - TREE, b"\0")
    table = header + struct.pack("<5Q", *offsets) + b"".join(parts)
    return BODY * len(NAMES) + call + table + struct.pack("<41Q", *module)


for version, magic in [(16, 0xFFFFFFFA), (18, 0xFFFFFFF0), (20, 0xFFFFFFF1)]:
    Path(sys.argv[1], f"go1.{version}").write_bytes(program(version, magic))
