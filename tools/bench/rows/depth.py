"""Kernel time a sample by depth, beside a frame-pointer walk of the same code."""

import os
from collections.abc import Iterable, Iterator
from functools import partial

from ..figures import Figure, Row, Section
from ..kernel import max_stack_of_at_least
from ..processes import started
from ..samplers import DEFAULT_MAX_STACK, Cost, Workload, baseline, compare, ours, repeated_costs
from ..setting import PROGRAMS, BenchError, Setting

LIMITS = {30: 1.0, 120: 0.6, 1000: 0.35}
# glibc keeps no frame pointers, and gcc gives a leaf without locals no frame.
HIDDEN_FROM_BASELINE = 3
COLD_DEPTH = 30
COLD_FREQUENCY = 19
COLD_SECONDS = 4
COLD_TURN_SECONDS = 1


def _workloads(depth: int) -> list[Workload]:
    """Without frame pointers and with them. A move to another CPU would cool a side by chance."""
    pinned = ("taskset", "-c", max(os.sched_getaffinity(0)))
    return [partial(started, *pinned, PROGRAMS / name, depth) for name in ("depth", "depth-fp")]


def _check(costs: Iterable[Cost], depth: int) -> None:
    for cost in costs:
        if not 0.95 * (depth - HIDDEN_FROM_BASELINE) <= cost.frames <= depth:
            raise BenchError(f"a walk of {depth} frames found {cost.frames:.1f} on average")


def measure_at(depth: int, setting: Setting) -> Iterator[Row]:
    frames = max(depth, DEFAULT_MAX_STACK)
    plain, with_pointers = _workloads(depth)
    with max_stack_of_at_least(frames):
        costs = compare(setting, plain, with_pointers, frames)
    _check(costs.ours + costs.walk + costs.walk_and_send, depth)
    yield from costs.rows(f"depth {depth:,}", LIMITS[depth], f"{depth:,} frames")


def measure_cold(setting: Setting) -> Iterator[Row]:
    """At an agent's rate, at which the CPU's caches have forgotten the last sample."""
    plain, with_pointers = _workloads(COLD_DEPTH)
    sides = (
        (plain, ours(setting, frequency=COLD_FREQUENCY)),
        (with_pointers, baseline("walk", frequency=COLD_FREQUENCY)),
    )
    costs = repeated_costs(setting, *sides, seconds=COLD_SECONDS, turn_seconds=COLD_TURN_SECONDS)
    _check((cost for side in costs for cost in side), COLD_DEPTH)
    mine, theirs = (Figure((cost.microseconds for cost in side), "µs") for side in costs)
    what = f"kernel time a sample, depth {COLD_DEPTH}, at {COLD_FREQUENCY} Hz"
    yield Row(what, mine, theirs, "frame pointers", section=Section.OTHER)
