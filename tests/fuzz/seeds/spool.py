#!/usr/bin/env python3
"""Writes spool files into the given folder: checksums keep a fuzzer from finding such records."""

import struct
import sys
import zlib
from pathlib import Path


def record(lines=b"A: b\n\0", body=b"body", settled=0, route=0, body_size=None):
    sizes = (len(lines), len(body) if body_size is None else body_size, 100)
    header = struct.pack("<4s4B4I", b"EPSP", 1, 0, route, 0, *sizes, zlib.crc32(lines + body))
    header += struct.pack("<I", zlib.crc32(header + bytes(4)))
    return header[:5] + bytes([settled]) + header[6:] + lines + body


seeds = {
    "whole": record() + record(settled=1) + record(route=1) + record(body=b""),
    "no-nul": record(lines=b"A: b") + record(),
    "no-lines": record() + record(lines=b""),
    "bad-route": record() + record(route=9),
    "huge": record() + record(body_size=2**32 - 1),
}
for name, content in seeds.items():
    (Path(sys.argv[1]) / name).write_bytes(content)
