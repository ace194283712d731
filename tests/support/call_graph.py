"""Judges a sampled stack by the calls that its program's source can make."""

import itertools
import re

LIBRARY = "..."
NAMED_ROOTS = re.compile(r"_start|_dlstart|_dl_start_user|(__)?clone3?|thread_start")


def is_unnamed(frame):
    return "+0x" in frame


def begins_at_a_native_root(frames):
    """The entry of a program, of the dynamic loader or of a thread."""
    if not is_unnamed(frames[0]):
        return bool(NAMED_ROOTS.fullmatch(frames[0]))
    if len(frames) == 1 or frames[0].startswith("ld-"):
        return True
    # A stripped program's _start, or the two frames with which a stripped libc starts a thread.
    return frames[1].startswith("__libc_start_main") or all(
        frame.startswith("libc.so") for frame in frames[:2]
    )


class CallGraph:
    """Each of a program's own functions, with what may come right below it in a stack.

    In the text for a function, `name` is a direct call, `~name` is a call through frames that are
    not the program's own (a callback or a signal handler), `?name` is either, and `...` allows the
    stack to end in such frames. `entries` are the functions that have no caller in the program.

    A frame named `stand_in` may be any one function, as an interpreter's is. With `inlining`, a
    function may have no frame at all.
    """

    def __init__(
        self, entries, calls, is_root=begins_at_a_native_root, stand_in=None, inlining=False
    ):
        self._entries, self._is_root = set(entries.split()), is_root
        self._stand_in, self._inlining = stand_in, inlining
        self._calls = {caller: set(callees.split()) for caller, callees in calls.items()}
        callees = {name.lstrip("~?") for names in self._calls.values() for name in names}
        self._own = {*self._entries, *self._calls, *callees} - {LIBRARY}

    def fault(self, stack):
        """Why the stack cannot be true, or None. A marked one need only be a true inner part."""
        frames = [_function(frame) for frame in stack.user if not frame.endswith("_[i]")]
        own = [(at, name) for at, name in enumerate(frames) if name in self._own]
        if frames and frames != ["[not attributed]"] and not stack.truncated:
            if not self._is_root(frames):
                return f"it is not marked, and {frames[0]} is no root"
            if own and own[0][1] not in self._widen(self._entries, frames[: own[0][0]]):
                return f"it is not marked, and {own[0][1]} lacks its caller"
        for (above, caller), (below, callee) in itertools.pairwise(own):
            way = "" if below == above + 1 else "~"
            callers = self._widen({caller}, frames[above:below])
            if not any(
                self._calls.get(one, set()) & {way + callee, "?" + callee} for one in callers
            ):
                return f"{caller} does not call {callee} {'indirectly' if way else 'directly'}"
        if own and own[-1][0] < len(frames) - 1 and LIBRARY not in self._calls.get(own[-1][1], ()):
            return f"{own[-1][1]} does not call {frames[own[-1][0] + 1]}"
        return None

    def _widen(self, functions, frames):
        """With those of their descendants that may be hidden among these frames."""
        for _ in range(len(self._own) if self._inlining else frames.count(self._stand_in)):
            calls = (self._calls.get(function, ()) for function in functions)
            functions = functions | {name.lstrip("~?") for names in calls for name in names}
        return functions


def _function(frame):
    """A compiler's clones and cold parts count as their function."""
    return re.sub(r"(\.(cold|part|isra|constprop)(\.\d+)?)+$", "", frame)
