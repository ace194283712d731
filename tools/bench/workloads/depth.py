"""Usage: depth.py SECONDS [imported]. Spins 33 frames deep, in as many distinct functions.

They are compiled in the process, or else loaded as from a .pyc file.
"""

import marshal
import sys
import time
from collections.abc import Callable

FRAMES = 33


def spin() -> None:
    print("ready", flush=True)
    end = time.monotonic() + float(sys.argv[1])
    while time.monotonic() < end:
        for _ in range(10000):
            pass


scope: dict[str, Callable[[], None]] = {"level_0": spin}
for level in range(1, FRAMES - 1):
    code = compile(f"def level_{level}():\n    level_{level - 1}()", __file__, "exec")
    exec(marshal.loads(marshal.dumps(code)) if "imported" in sys.argv else code, scope)
scope[f"level_{FRAMES - 2}"]()
