"""What every row needs: where things are, how often to measure, and how to fail."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

CHECKOUT = Path(__file__).resolve().parents[2]
BUILD = CHECKOUT / os.environ.get("BUILD", "build")
EBPFPROF = BUILD / "ebpfprof"
PROGRAMS = BUILD / "bench"
WORKLOADS = Path(__file__).parent / "workloads"

Result = TypeVar("Result")
Word = str | int | float | Path


class BenchError(Exception):
    """A row could not be measured, or measured something else than it says."""


@dataclass(frozen=True)
class Setting:
    scratch: Path
    repeats: int

    def alternate(
        self, *sides: Callable[[], Result], most: int | None = None
    ) -> list[list[Result]]:
        """Each side's results. They take turns, in both orders, so that drift favours none."""
        results: list[list[Result]] = [[] for _ in sides]
        turns = list(zip(sides, results, strict=True))
        for _ in range(min(self.repeats, most or self.repeats)):
            for side, its_results in turns:
                its_results.append(side())
            turns.reverse()
        return results
