"""Finds and starts the `mprof` binary."""

import os
import shutil
import signal
import sys
from pathlib import Path
from typing import NoReturn


def binary() -> str:
    """The wheel's own copy, which no other package's `mprof` command can replace; else the one on PATH."""
    own = Path(__file__).with_name("bin") / "mprof"
    found = str(own) if own.exists() else shutil.which("mprof")
    if found is None:
        raise FileNotFoundError("the mprof command is missing; install mprof's wheel, or put it on PATH")
    return found


def main() -> NoReturn:
    """Becomes the `mprof` command."""
    # Python ignores these, and the job would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(binary(), ["mprof", *sys.argv[1:]])
