"""Kernel time a sample by depth, beside a frame-pointer walk of the same code."""

from collections.abc import Iterator
from functools import partial

from ..figures import Row
from ..kernel import max_stack_of_at_least
from ..processes import started
from ..samplers import DEFAULT_MAX_STACK, compare
from ..setting import PROGRAMS, BenchError, Setting

LIMITS = {30: 1.5, 120: 1.0, 1000: 0.5}
# glibc keeps no frame pointers, and gcc gives a leaf without locals no frame.
HIDDEN_FROM_BASELINE = 3


def measure_at(depth: int, setting: Setting) -> Iterator[Row]:
    frames = max(depth, DEFAULT_MAX_STACK)
    plain, with_pointers = (partial(started, PROGRAMS / n, depth) for n in ("depth", "depth-fp"))
    with max_stack_of_at_least(frames):
        costs = compare(setting, plain, with_pointers, frames)
    for cost in costs.ours + costs.walk + costs.walk_and_send:
        if not 0.95 * (depth - HIDDEN_FROM_BASELINE) <= cost.frames <= depth:
            raise BenchError(f"a walk of {depth} frames found {cost.frames:.1f} on average")
    yield from costs.rows(f"depth {depth:,}", LIMITS[depth], f"{depth:,} frames")
