"""How a guest fails, as opposed to the command inside it."""

import subprocess
from pathlib import Path


class GuestError(Exception):
    """The guest could not be made, did not finish, or its kernel complained."""


def run_tool(*command: str | Path, stdin: bytes = b"", cwd: Path | None = None) -> bytes:
    """Returns the command's output; its messages are shown only if it fails."""
    try:
        done = subprocess.run(command, input=stdin, cwd=cwd, capture_output=True, check=False)
    except FileNotFoundError:
        raise GuestError(f"{command[0]} is missing: run tools/install-dependencies test") from None
    if done.returncode:
        raise GuestError(f"{command[0]} failed:\n{done.stderr.decode(errors='replace')[-4000:]}")
    return done.stdout
