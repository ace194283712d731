"""For each line of its input, keeps 64 buffers of 1 MiB in leak and prints "done"."""

import sys

kept = []


def leak():
    kept.append(b"x" * (1 << 20))


def borrow():
    return len(b"x" * (40 << 20))


print("ready", flush=True)
for _ in sys.stdin:
    borrow()
    for _ in range(64):
        leak()
    print("done", flush=True)
