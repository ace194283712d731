#!/usr/bin/env python3
"""Writes a jitdump with a record of each kind into the given folder."""

import struct
import sys
from pathlib import Path


def record(kind, payload):
    return struct.pack("<IIQ", kind, 16 + len(payload), 100 * kind) + payload


def line(address, number, file):
    return struct.pack("<QII", address, number, 0) + file + b"\0"


lines = line(0x1040, 1, b"a.jl") + line(0x1048, 2, b"\xff")
parts = [
    struct.pack("<6I2Q", 0x4A695444, 1, 40, 62, 0, 1, 0, 0),
    record(2, struct.pack("<2Q", 0x1000, 2) + lines),
    record(0, struct.pack("<5Q", 0, 0, 0x1000, 16, 1) + b"julia_f_1\0" + bytes(16)),
    record(1, struct.pack("<6Q", 0, 0, 0x1000, 0x2000, 16, 1)),
    record(3, b""),
]
Path(sys.argv[1], "records.dump").write_bytes(b"".join(parts))
