"""Processes that tests start, and that never outlive their test."""

import contextlib
import os
import re
import signal
import subprocess
import threading
import time
from pathlib import Path

# Generous, since it matters only when a test fails or the machine is overloaded.
TIMEOUT = 120

SANITIZER_REPORT = re.compile(r"^.*(\w+Sanitizer\b|: runtime error: )", re.MULTILINE)

_running = []
# Those whose output has not been searched for a sanitizer's report yet.
_unchecked = []


class Process:
    """A command in a session of its own, whose output is collected as it comes.

    `env` adds to the environment; other keywords go to subprocess.Popen.
    """

    def __init__(self, *command, env=None, **options):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.popen = subprocess.Popen(
            [word if isinstance(word, bytes) else str(word) for word in command],
            env=os.environ | {name: str(value) for name, value in (env or {}).items()},
            start_new_session=True,
            **(pipes | options),
        )
        self.pid = self.popen.pid
        self._output = {"stdout": bytearray(), "stderr": bytearray()}
        self._open = {name for name in self._output if getattr(self.popen, name)}
        self._changed = threading.Condition()
        _running.append(self)
        _unchecked.append(self)
        for name in list(self._open):
            threading.Thread(target=self._collect, args=(name,), daemon=True).start()

    def _collect(self, name):
        with getattr(self.popen, name) as pipe:
            while chunk := pipe.read1():
                with self._changed:
                    self._output[name] += chunk
                    self._changed.notify_all()
        with self._changed:
            self._open.remove(name)
            self._changed.notify_all()

    @property
    def stdout(self):
        return self._output["stdout"].decode(errors="surrogateescape")

    @property
    def stderr(self):
        return self._output["stderr"].decode(errors="surrogateescape")

    def wait_for(self, text, count=1, timeout=TIMEOUT):
        """Waits until the process has printed `text` that many times, on either stream."""

        def seen():
            return self.stdout.count(text) + self.stderr.count(text) >= count

        with self._changed:
            self._changed.wait_for(lambda: seen() or not self._open, timeout)
        assert seen(), f"{self.popen.args[0]} never said {text!r}:\n{self.stdout}{self.stderr}"
        return self

    def wait_for_state(self, state):
        """Until its main thread is in that state, as ps spells it."""
        deadline = time.monotonic() + TIMEOUT
        while f"State:\t{state}" not in Path(f"/proc/{self.pid}/status").read_text():
            assert time.monotonic() < deadline, f"never in state {state}"
            time.sleep(0.01)
        return self

    def send(self, text="\n"):
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def signal(self, number):
        self.popen.send_signal(number)

    def set_session_nice(self, nice):
        """With autogroups, sessions share the CPUs by this value, whatever their tasks' policy."""
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            Path(f"/proc/{self.pid}/autogroup").write_text(str(nice))

    def wait(self, timeout=TIMEOUT):
        """Returns the exit status, or minus the signal, once the output is all there."""
        status = self.popen.wait(timeout)
        with self._changed:
            # A descendant may hold the pipes open for ever.
            self._changed.wait_for(lambda: not self._open, 2)
        return status

    def kill(self):
        """Ends the process and the rest of its group."""
        if self not in _running:
            return
        _running.remove(self)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        self.popen.wait()
        if self.popen.stdin:
            with contextlib.suppress(BrokenPipeError):
                self.popen.stdin.close()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()


@contextlib.contextmanager
def scope():
    """Ends the processes that were started inside, and fails if a sanitizer spoke in one."""
    older = len(_unchecked)
    try:
        yield
    finally:
        started = _unchecked[older:]
        del _unchecked[older:]
        for process in started:
            process.kill()
    for process in started:
        if report := SANITIZER_REPORT.search(process.stderr):
            raise RuntimeError(f"a sanitizer's report:\n{process.stderr[report.start() :][:20000]}")
