"""Watches and steers jobs while they run."""

import contextlib
import os
import re
import signal
import subprocess
import time
import uuid
from pathlib import Path

SLICE_S = 0.025

Command = list[str]


class Job:
    """A running job. Its keepers are detached, so a mark in the environment tells which processes are its own."""

    def __init__(self, command: Command, program: str, directory: Path) -> None:
        self.program, self.mark = program, uuid.uuid4().hex
        self.process = subprocess.Popen(
            ["timeout", "300", *command],
            cwd=directory,
            env=os.environ | {"BENCHMARK": self.mark},
            stdin=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )

    def ranks_and_keepers(self) -> list[Path]:
        return [process for process in Path("/proc").glob("[0-9]*") if self.has(process)]

    def has(self, process: Path) -> bool:
        with contextlib.suppress(OSError):
            arguments = (process / "cmdline").read_text(errors="replace").split("\0")
            if arguments[0] == self.program or arguments[1:2] == ["keeper"]:
                return f"BENCHMARK={self.mark}\0".encode() in (process / "environ").read_bytes()
        return False

    def finish(self) -> None:
        if self.process.wait() != 0:
            raise SystemExit(f"{self.process.args!r} ended with status {self.process.returncode}")


def run_in_slices(commands: list[tuple[Command, Path]], program: str, ranks: int) -> None:
    """Runs a bare and a profiled job in turns. A shared machine's speed wanders over seconds, so both then meet the same."""
    jobs = [Job(command, program, directory) for command, directory in commands]
    handles: list[dict[Path, int]] = [{}, {}]

    def send(number: signal.Signals, job: int) -> None:
        for handle in handles[job].values():
            with contextlib.suppress(ProcessLookupError):
                signal.pidfd_send_signal(handle, number)

    try:
        while any(job.process.poll() is None for job in jobs):
            for turn, job in enumerate(jobs):
                # Both jobs have ranks, and one has a keeper for each.
                for process in job.ranks_and_keepers() if sum(map(len, handles)) < 3 * ranks else []:
                    if process not in handles[turn]:
                        handles[turn][process] = os.pidfd_open(int(process.name))
                send(signal.SIGSTOP, 1 - turn)
                send(signal.SIGCONT, turn)
                time.sleep(SLICE_S)
    finally:
        for turn, own in enumerate(handles):
            send(signal.SIGCONT, turn)
            for handle in own.values():
                os.close(handle)
    for job in jobs:
        job.finish()


def watch_memory(command: Command, program: str) -> dict[int, int]:
    """The KiB that a job's rank and keeper hold at a few moments, without pages of files."""
    job, start, sizes = Job(command, program, Path()), time.monotonic(), {}
    for moment in 3, 20, 60, 120:
        time.sleep(start + moment - time.monotonic())
        maps = "".join((process / "smaps_rollup").read_text() for process in job.ranks_and_keepers())
        sizes[moment] = sum(map(int, re.findall(r"Pss_(?:Anon|Shmem):\s+(\d+)", maps)))
    job.finish()
    return sizes
