"""The kinds of row, in the order of the table."""

from collections.abc import Callable, Iterator
from functools import partial

from ..figures import Row
from ..setting import Setting
from . import bystander, depth, programs

# ROWS takes a name, or what comes before its hyphen.
KINDS: dict[str, Callable[[Setting], Iterator[Row]]] = {
    **{f"depth-{frames}": partial(depth.measure_at, frames) for frames in depth.LIMITS},
    "node": programs.measure_node,
    "go": programs.measure_go,
    "bystander": bystander.measure,
}
