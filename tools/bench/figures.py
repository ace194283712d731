"""Measurements, and the rows that judge them."""

import math
import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from enum import Enum


class Section(Enum):
    TARGETS = "Against the targets"
    OTHER = "Other costs"
    GROWTH = "At ten times the job"
    ESTIMATE = "On paper: the agent on 256 busy CPUs, with 5,000 processes"


def rounded(value: float) -> str:
    """Three significant digits, but never an exponent."""
    decimals = 2 - math.floor(math.log10(abs(value))) if value else 0
    return f"{value:,.{min(max(decimals, 0), 4)}f}"


class Figure:
    """Repeated measurements of one quantity."""

    def __init__(self, values: Iterable[float], unit: str) -> None:
        self.values = sorted(values)
        self.unit = unit
        self.median = statistics.median(self.values)

    def __str__(self) -> str:
        least, most = rounded(self.values[0]), rounded(self.values[-1])
        spread = f" ({least} to {most})" if least != most else ""
        return f"{rounded(self.median)} {self.unit}{spread}"


@dataclass(frozen=True)
class Row:
    """`limit` bounds the ratio of the medians, or our median where nothing is beside it."""

    what: str
    ours: Figure
    beside: Figure | None = None
    beside_name: str = ""
    limit: float | None = None
    section: Section = Section.TARGETS
    plot_label: str = ""

    @property
    def score(self) -> float:
        return self.ours.median / (self.beside.median if self.beside else 1)

    @property
    def met(self) -> bool:
        return self.limit is None or self.score <= self.limit
