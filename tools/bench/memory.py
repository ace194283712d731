"""A running profiler's memory, with each page counted once."""

import re
from pathlib import Path
from typing import Any

from .kernel import descriptors
from .processes import Process

MIB = 1 << 20
CHUNK_BYTES = MIB + 20 * 1024  # CHUNK_SIZE + CHUNK_OVERLAP, as in kernel/abi/records.h
MAPPED_MAP = re.compile(r"anon_inode:bpf-map\n(?:.*\n)*?Rss: +(\d+) kB")


def unmapped_bpf_bytes(process: Process) -> int:
    """What BPF holds for it, less what its resident size includes of that, and less the tables."""
    mapped = MAPPED_MAP.findall(Path(f"/proc/{process.pid}/smaps").read_text(errors="replace"))
    held = sum(
        int(info["memlock"])
        for info in descriptors(process)
        if "memlock" in info and int(info.get("value_size", 0)) != CHUNK_BYTES
    )
    return held - 1024 * sum(map(int, mapped))


def peak_mebibytes(stats: dict[str, Any], unmapped: int) -> float:
    """Most chunks of tables have no descriptor, so their size comes from the profiler."""
    return float(stats["peak_resident_bytes"] + unmapped + stats["table_bytes"]) / MIB
