"""Google's pprof, as Go ships it."""

import subprocess

from .paths import BUILD


def pprof(*arguments):
    done = subprocess.run([BUILD / "drivers/pprof", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def pprof_top(file, sample_type, *options):
    """Each function's flat and cumulative value. Give -unit for what is not a count."""
    report = pprof("-top", "-nodefraction=0", f"-sample_index={sample_type}", *options, file)
    rows = [line.split(maxsplit=5) for line in report.partition("cum%\n")[2].splitlines()]
    return {row[5]: (int(row[0].rstrip("nsB")), int(row[3].rstrip("nsB"))) for row in rows}
