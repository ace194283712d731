"""Usage: calls.py SECONDS [fork]. Spends its time under outer > middle > fib."""

import os
import sys
import time


def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)


def middle():
    return sum(map(fib, [15]))


def outer(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end:
        middle()


def main():
    if "fork" in sys.argv and os.fork():
        os.wait()
        return
    outer(0.01)
    print("ready", flush=True)
    outer(float(sys.argv[1]))


main()
