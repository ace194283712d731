"""The call graphs of the programs in tests/workloads, as read from their sources."""

from .call_graph import CallGraph, begins_at_a_native_root, is_unnamed

BURN = {"burn": "..."}
PLUGINS = [f"plugin_{number:03}" for number in range(300)]
ALLOCATING = ["from_malloc", "from_posix_memalign", "from_aligned_alloc", "from_memalign"]
ALLOCATING += ["from_growing", "from_calloc", "from_realloc", "leak", "leak_aligned"]
NEW = ["from_new", "from_array", "from_nothrow", "from_aligned", "leak"]
GROWING = """leaks leaks_blocks unmaps discards touches_again frees_lazily shrinks_heap remaps
populates locks reads_zeros reads_huge_zeros leaks_huge_pages leaks_hugetlb shares maps_file
maps_cold_file reads_file copies_on_write reserves forks spawns execs report
maps_even_stripes maps_odd_stripes copies_file grows_stack rereads_huge_pages"""
SHAPES = "plain deep signals threads clocks events"


def each(callers, callees):
    return dict.fromkeys(callers.split() if isinstance(callers, str) else callers, callees)


def worker(inner="inner"):
    return CallGraph("main", {"main": "outer ...", "outer": f"{inner} ..."})


def churn(work):
    # A child that is forked by main keeps its stack; spawn and, there, load may be inlined.
    return CallGraph(
        "main load map", {"main": f"load {work} ...", "load": f"{work} ...", "map": "..."}
    )


def is_fiber_root(frames):
    entries = ("__start_context", "make_fcontext", "ucontext_fiber", "boost_fiber")
    return begins_at_a_native_root(frames) or frames[0] in entries or is_unnamed(frames[0])


# By source file. Every stack of a program that build() made of one is judged: see Profiler.finish.
NATIVE = {
    "allocate.c": CallGraph(
        "main in_thread",
        {
            "main": " ".join(["...", *(f"?{site}" for site in ALLOCATING)]),
            "in_thread": "from_calloc from_realloc",
            **each(ALLOCATING, "..."),
        },
    ),
    "allocate_objects.cc": CallGraph("main", {"main": " ".join([*NEW, "..."]), **each(NEW, "...")}),
    "deep.c": CallGraph(
        "main",
        {
            "main": "first ...",
            "first": "second spin",
            "second": "third spin",
            "third": "first spin",
            "spin": "...",
        },
    ),
    "grow.c": CallGraph("main", {"main": f"{GROWING} ...", **each(GROWING, "...")}),
    "periodic.c": CallGraph(
        "main", {"main": "job0 job1 job2 job3 ...", **each("job0 job1 job2 job3", "...")}
    ),
    "spike.c": CallGraph(
        "main", {"main": "steady nap burst ...", **each("steady nap burst", "...")}
    ),
    "rare_wait.c": CallGraph(
        "main",
        {
            "main": "ask ...",
            "ask": "ask_often ask_seldom ...",
            **each("ask_often ask_seldom", "wrapper"),
            "wrapper": "wrapper ...",
        },
    ),
    "threads.c": CallGraph("main work", each("main work", "...")),
    "waits.c": CallGraph(
        "main hold_then_answer echo",
        {
            "main": "?in_sleep ?in_mutex ?in_pipe ?in_storm in_hang ...",
            "in_hang": "in_hang ...",
            **each("in_sleep in_mutex in_pipe in_storm hold_then_answer echo", "..."),
        },
    ),
    "wakers.c": CallGraph(
        "main janitor await_work await_events bystander echo",
        {
            "main": "serve nap ask consume produce ...",
            "serve": "look_up ...",
            "janitor": "evict_expired ...",
            **each("look_up evict_expired await_work await_events bystander", "..."),
            **each("nap ask echo consume produce", "..."),
        },
    ),
    "hard/chain.c": CallGraph(
        "main", {"main": "outer ...", "outer": "middle", "middle": "burn", **BURN}
    ),
    "hard/execs.c": CallGraph(
        "main", {"main": "before_exec ...", "before_exec": "burn ...", **BURN}
    ),
    "hard/fibers.cc": CallGraph(
        "main ucontext_fiber boost_fiber",
        {
            "main": "swapcontext ...",
            # The last instructions of a switch are on the stack of its destination.
            "ucontext_fiber": "burn swapcontext",
            "boost_fiber": "burn ...",
            "decoy": "",
            **BURN,
        },
        is_fiber_root,
    ),
    "hard/frames.c": CallGraph(
        "main",
        {
            "main": "realigned grows_in_a_loop huge calls_often has_cold_part switches "
            "ends_in_a_call",
            **each("realigned grows_in_a_loop switches", "touch burn"),
            "huge": "huge touch burn",
            "calls_often": "saves_registers ...",
            "saves_registers": "touch",
            "has_cold_part": "touch unlikely",
            "unlikely": "burn",
            "ends_in_a_call": "touch never_returns",
            "never_returns": "burn ...",
            **BURN,
        },
    ),
    "hard/i386.c": CallGraph("_start", {"_start": "outer", "outer": "inner"}),
    "hard/library_calls.c": CallGraph(
        "main thread_main",
        {
            "main": "copies allocates sorts reads_clock ...",
            "thread_main": "formats",
            "sorts": "~compare ...",
            **each("copies allocates reads_clock formats", "..."),
        },
    ),
    "hard/lifetime.c": CallGraph(
        "main resolver constructor destructor at_exit",
        {"main": "chosen ~resolver ...", **each("constructor destructor at_exit", "burn"), **BURN},
    ),
    "hard/loads_plugins.c": CallGraph(
        "main",
        {"main": "use ...", "use": "run ...", "run": " ".join(PLUGINS), **each(PLUGINS, "...")},
    ),
    "hard/many_rows.c": CallGraph("main", {"main": "many_rows ..."}),
    "hard/plt.c": CallGraph(
        "main", {"main": "calls_library ...", "calls_library": "~finish ...", "finish": "..."}
    ),
    "hard/relayed.c": CallGraph(
        "main",
        {
            "main": "relay_outer",
            "relay_outer": "relay_inner",
            "relay_inner": "callback",
            "callback": "burn",
            **BURN,
        },
    ),
    "hard/signals.c": CallGraph(
        "main",
        {
            "main": "wait_for_first ...",
            # A stack ends in the trampoline while a handler returns.
            "wait_for_first": "~first_handler ...",
            "first_handler": "burn wait_for_second ...",
            "wait_for_second": "~second_handler ...",
            "second_handler": "burn",
            **BURN,
        },
    ),
    "host/worker.c": worker(),
    "jit/generate.c": CallGraph(
        "main",
        {
            "main": "first_[j] second_[j] [jit]_[j] ...",
            "first_[j]": "in_first",
            "second_[j]": "in_second",
            "[jit]_[j]": "in_first in_second",
            "in_first": "spin",
            "in_second": "second_[j] [jit]_[j] spin",
            "spin": "...",
        },
    ),
    "loading/carrier.c": CallGraph(
        "main",
        {
            "main": "run ...",
            "run": "in_first in_second in_other ...",
            **each("in_first in_second in_other", "inner_leaf"),
            "inner_leaf": "callback",
            "callback": "burn",
            **BURN,
        },
    ),
    "loading/moved_text.c": CallGraph(
        "main",
        {
            "main": "serve in_library ...",
            "in_library": "deeper",
            **each("serve deeper", "burn"),
            **BURN,
        },
    ),
    "loading/much_assembly.c": CallGraph("main", {"main": "dispatch ...", "dispatch": "kernel"}),
    "matrix/shapes.c": CallGraph(
        "main worker",
        {
            "main": f"{SHAPES} ...",
            **each("plain worker inner_handler", "burn"),
            "deep": "descend",
            "descend": "descend burn",
            "signals": "~outer_handler ...",
            "outer_handler": "~inner_handler ...",
            "events": "sleeper allocator",
            "burn": "leaf ...",
            **each("threads clocks sleeper allocator", "..."),
        },
    ),
    "summary/orders.cc": CallGraph(
        "main", {"main": "checksum index_orders ...", "checksum": "", "index_orders": "..."}
    ),
    "symbols/inlined.c": CallGraph("main", {"main": "work other_unit ...", "other_unit": "..."}),
}

GO_ROOTS = {"runtime.goexit", "runtime.mstart", "runtime.rt0_go", "runtime.mcall"}
GO_ROOTS |= {"runtime.morestack", "runtime.clone", "runtime.gogo", "gogo", "runtime.systemstack"}


def is_go_root(frames):
    root = frames[0].removesuffix(".abi0")
    return root in GO_ROOTS or root.startswith("_rt0_") or begins_at_a_native_root(frames)


# The runtime may preempt any function, so a stack may always end in its frames.
GO_WORK = "main.computes main.readsClock main.usesSystemStack main.collects main.yields"
GO_WORK += " main.growsStack main.signalsItself main.panics"
GO_STACKS = CallGraph(
    "main.main main.growsStack.func1",
    {
        **each(f"{GO_WORK} main.leaf main.cpuTime", "..."),
        "main.main": "main.repeat ...",
        "main.repeat": f"{GO_WORK} main.cpuTime ...",
        "main.computes": "main.leaf ...",
        **each("main.growsStack.func1 main.recurses", "main.recurses ..."),
        "main.panics": "main.faults ...",
        "main.faults": "~main.faults.func1 ...",
        "main.faults.func1": "main.leaf ...",
    },
    is_go_root,
)
GO_CGO = CallGraph(
    "main.main c_thread main.callback.func1",
    {
        "main.main": "main.callsC ~c_start_thread ...",
        "main.callsC": "~c_outer ...",
        "c_outer": "c_before_move c_after_move c_calls_back ~main.callback ...",
        **each("c_before_move c_after_move", "burn ..."),
        "c_thread": "c_calls_back ...",
        "c_calls_back": "~main.callback ...",
        "main.callback": "main.recurses main.leaf ...",
        **each("main.callback.func1 main.recurses", "main.recurses ..."),
        **each("main.leaf c_start_thread burn", "..."),
    },
    is_go_root,
)
GOPHER = CallGraph(
    "main.main",
    {"main.main": "main.burn ...", "main.burn": "main.leaf ...", "main.leaf": "..."},
    is_go_root,
)


def generated(entries, calls, is_root=begins_at_a_native_root, **options):
    """Of functions that a runtime compiles. Its own frames may come between and below them."""

    def named(names, way=""):
        return " ".join(f"{way}{name}_[j]" for name in names.split())

    graph = {named(caller): f"{named(callees, '?')} ..." for caller, callees in calls.items()}
    return CallGraph(named(entries), graph, is_root, **options)


def is_julia_root(frames):
    """A new task's stack is first touched by the function that switches to it."""
    return frames[0] in ("start_task", "jl_start_fiber_set") or begins_at_a_native_root(frames)


def node(mode, **options):
    calls = {"outer": "middle", "middle": mode, "reenter": "revive"}
    calls |= each("revive fib", "fib")
    if mode == "mixed":
        calls |= {"mixed": "fib (anonymous)", "(anonymous)": ""}
    return generated("outer", calls, **options)


def java(mode, **options):
    calls = {"Calls.main": "Calls.outer", "Calls.outer": "Calls.middle"}
    calls |= {"Calls.middle": f"Calls.{mode}"} | each(
        "Calls.stubs Calls.jni Calls.fib", "Calls.fib"
    )
    return generated("Calls.main", calls, stand_in="Interpreter_[j]", **options)


PYTHON = generated("main", {"main": "outer", "outer": "middle", "middle": "fib", "fib": "fib"})
_SUPPRESS = "suppress.__init__ suppress.__enter__ suppress.__exit__"
PYTHON_CHURN = generated(
    "<module>",
    {
        "<module>": "churn",
        "churn": "left right catcher",
        "left": "counter",
        "right": "key",
        **each("counter key", "leaf"),
        "catcher": f"thrower {_SUPPRESS}",
        **each(f"leaf thrower {_SUPPRESS}", ""),
    },
)
PYTHON_HEIRS = generated(
    "<module>",
    {
        "<module>": "heirs",
        "heirs": "say shallow outer",
        "shallow": "first_heir",
        "outer": "inner",
        "inner": "second_heir",
        **each("say first_heir second_heir", ""),
    },
)
JULIA = generated("outer", {"outer": "middle", "middle": "fib", "fib": "fib"}, is_julia_root)
JULIA_SERVICE = generated(
    "serve",
    {
        "serve": "descend",
        "descend": "descend handle poll",
        "handle": "price audit",
        "price": "integrate",
        "audit": "integrate churn",
        **each("integrate churn poll", ""),
    },
    is_julia_root,
)
# For programs whose source is not ours, all that is known is where a whole stack begins.
ANY_NATIVE = CallGraph("", {})
