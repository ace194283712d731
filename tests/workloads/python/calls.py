"""Usage: calls.py MODE [NUMBER]. Each mode runs until it is killed, and says "ready" once.

A thread that prints "truth" follows it with its own backtrace, as JSON.
"""

import asyncio
import contextlib
import ctypes
import functools
import gc
import json
import marshal
import os
import sys
import threading
import time
import traceback
import types
import zlib


def say(*words):
    os.write(1, (" ".join(words) + "\n").encode())


@functools.lru_cache
def name_of(code):
    """Before 3.11 it is qualified only for what a class holds."""
    if hasattr(code, "co_qualname"):
        return code.co_qualname
    names = [each.__qualname__ for each in gc.get_referrers(code) if hasattr(each, "__code__")]
    return names[0] if names and "<locals>" not in names[0] else code.co_name


def spin():
    callers = [
        [name_of(frame.f_code), frame.f_code.co_filename, line]
        for frame, line in traceback.walk_stack(sys._getframe(1))
    ]
    say("truth", json.dumps(callers[::-1]))
    say("ready")
    burn()


def burn():
    total = 0
    while True:
        total = (total + 1) % 7  # the hot line


def descend(depth):
    if depth > 1:
        descend(depth - 1)
    else:
        spin()


def deep(depth):
    sys.setrecursionlimit(depth + 100)
    descend(depth)


class Shop:
    def __init__(self, rounds):
        if not rounds:
            self.open()

    def open(self):
        def by_price(_):
            return list(prices())

        sorted(
            [1],
            key=by_price,
        )


class Base:
    def greet(self):
        return self.size

    @property
    def size(self):
        return self.make()

    @classmethod
    def make(cls):
        return greet(cls())


class Child(Base):
    def greet(self):
        a_cell = self
        return [super(Child, self).greet() for _ in [1] if a_cell]


def greet(_):
    spin()


def methods():
    type("Grandchild", (Child,), {f"attribute_{n}": n for n in range(300)})().greet()


def prices():
    yield from größe_名前()


def größe_名前():
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    yield ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)


def compare(*_):
    # Its table of lines is longer than one piece, and its lines are far apart.
    source = "def long(spin):\n" + "    spin = [spin][0]\n" * 900 + "\n" * 300 + "    spin()\n"
    scope = {}
    exec(compile(source, "/generated/längd.py", "exec"), scope)
    scope["long"](spin)


def mixed():
    # Often enough for the call of __init__ to be specialized.
    for rounds in range(2000, -1, -1):
        Shop(rounds)


async def handle():
    await asyncio.sleep(0)
    spin()


async def serve():
    await handle()


def coroutines():
    asyncio.run(serve())


async def clean_up():
    try:
        await asyncio.sleep(1000)
    finally:
        spin()


async def wait():
    await clean_up()


async def give_up():
    await asyncio.wait_for(wait(), 0.001)


def cancelled():
    asyncio.run(give_up())


def compress():
    say("in place")
    data = os.urandom(1 << 20)
    while True:
        zlib.compress(data)


def nap():
    say("in place")
    time.sleep(1000)


def threads(sleepers):
    for _ in range(sleepers):
        threading.Thread(target=nap).start()
    threading.Thread(target=compress).start()
    threading.Thread(target=spin).start()
    nap()


def worker():
    spin()


def forks():
    """A sample may be marked as a frame is linked, and os.fork's hooks would make many calls."""
    fork = ctypes.PyDLL(None).fork
    say("ready")
    os.read(0, 1)
    if not fork():
        os.write(1, b"ready\n")
        burn()
    os.wait()


def leaf():
    return 1


def counter():
    yield leaf()
    yield leaf()


def left():
    return sum(counter())


def key(_):
    return leaf()


def right():
    return max(1, 2, key=key)


def thrower():
    raise KeyError


def catcher():
    with contextlib.suppress(KeyError):
        thrower()


def churn():
    """Calls and returns all the time, so samples fall on half-made frames."""
    say("ready")
    while True:
        left()
        right()
        catcher()


def shallow():
    first_heir(_=0)


def first_heir(_):
    pass


def outer():
    inner()


def inner():
    second_heir(_=0)


def second_heir(_):
    pass


def heirs():
    """The heirs' frames have one address, so each begins with the link to the other's caller."""
    fixed_words = 9  # of a frame in 3.11 and 3.12
    words = outer.__code__.co_stacksize + fixed_words + inner.__code__.co_stacksize
    shallow.__code__ = shallow.__code__.replace(co_stacksize=words)
    say("ready")
    while True:
        shallow()
        outer()


def compiled(source, file, as_imported):
    """What is read from a .pyc file has no hashes of its file's name and its tables of lines."""
    code = compile(source, file, "exec")
    return marshal.loads(marshal.dumps(code)) if as_imported else code


def mortal(as_imported=False):
    """Each function dies before the next is made, and mostly leaves its address to it."""
    say("ready")
    while True:
        for number in range(10, 50):
            scope = {}
            source = f"def job_{number}():\n" + "\n" * number + "    for _ in range(30000): pass"
            exec(compiled(source, f"/generated/{number}.py", as_imported), scope)
            scope.pop(f"job_{number}")()


def distinct(count, as_imported):
    """A chain of functions whose names, files and tables of lines have many sizes."""
    sys.setrecursionlimit(count + 100)
    callee = spin
    for number in range(count):
        name = f"step_{number}" + "_" * (number % 70)
        source = f"def {name}():\n" + "    callee\n" * (number % 90) + "    callee()"
        scope = {"callee": callee}
        exec(compiled(source, "/" + "long/" * (number % 30) + "file.py", as_imported), scope)
        callee = scope[name]
    callee()


def link(callees):
    callees[0](callees[1:])


def witness(callees):
    for _ in range(callees[0]):
        pass


def renamed(function, name, line):
    names = {"co_qualname": name} if sys.version_info >= (3, 11) else {}
    code = function.__code__.replace(co_name=name, co_firstlineno=line, **names)
    return types.FunctionType(code, globals())


def generations():
    """Chains of calls that take each other's addresses. A witness that never dies numbers each."""
    witnesses = [renamed(witness, f"witness_{number}", 1) for number in range(7)]
    addresses = set()
    gc.freeze()
    for turn in range(10**9):
        number = turn % 7
        chain = [renamed(link, f"link_{number}_{place}", 10 * number + 1) for place in range(20)]
        addresses.update(id(each.__code__) for each in chain)
        # From much less than the time between two samples to many times that.
        chain[0]([*chain[1:], witnesses[number], 4 ** (turn % 5 + 4)])
        del chain
        gc.collect()  # without the GIL, only this frees code
        if turn == 100:
            say("addresses", str(len(addresses)))
            say("ready")


def first():
    for _ in range(30000):
        pass


def second():
    for _ in range(30000):
        pass


def twins(as_imported=False):
    """Generated code that differs late in its name, file or lines, as its callee says."""
    say("ready")
    for turn in range(10**9):
        callee = (first, second)[turn // 3 % 2]
        name, line = callee.__name__[0], 300 + (callee is second)
        calls = ["pass\n"] * 400
        calls[line - 2] = "callee()\n"
        source, file = [
            (f"def größenwahn_{name}(): callee()\ngrößenwahn_{name}()", "/name"),
            ("callee()", f"/größenwahn/file/{name}"),
            ("\n" + "".join(calls).replace("pass", "callee"), "/line"),
        ][turn // 60 % 3]
        scope = {"callee": callee}
        exec(compiled(source, file, as_imported), scope)
        scope.clear()


def arithmetic():
    say("ready")
    while True:
        value = 1.5
        for _ in range(10**5):
            text = str(value > 0)
            value = (((value * 0.5 + 0.1) * 0.5 + 0.1) * 0.5 + 0.1) * 0.5 + 0.1  # the slow line
            del text


def leak():
    return bytes(20 << 20)


def leak_then_generate():
    say("ready")
    sys.stdin.readline()
    kept = leak()
    for number in range(10**9):
        exec(compile("bytes(1 << 20)", f"/{number:04000}", "exec"), {"kept": kept})
        time.sleep(0.001)


def grow():
    return bytes(1 << 20)


def allocate():
    say("ready")
    while True:
        grow()
        time.sleep(0.001)


def greenlets():
    import greenlet

    def start():
        greenlet.greenlet(worker).switch()

    greenlet.greenlet(start).switch()


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
