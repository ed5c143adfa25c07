"""A step's jobs. Each is a process, so that one that crashes or hangs takes no other with it."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]


class Run(NamedTuple):
    """What the caller asked for."""

    device: str  # "cuda", "npu", or "cpu" for a rehearsal in Triton's interpreter
    folder: Path
    workers: int

    @property
    def is_rehearsal(self) -> bool:
        return self.device == "cpu"

    def job(self, title: str, *arguments: object) -> "Job":
        """A call of `worker.py`."""
        given = self.device, self.folder, *arguments
        return Job(title, [sys.executable, "-m", "benchmarks.device.worker", *map(str, given)])


class Job(NamedTuple):
    title: str
    command: list[str]
    environment: dict[str, str] | None = None


class Step:
    """It writes each line of its jobs to its file and to standard output, as the line comes."""

    def __init__(self, name: str, run: Run, seconds: float) -> None:
        self.run, self.has_passed = run, True
        self._deadline, self._lock, self._path = (
            time.monotonic() + seconds,
            threading.Lock(),
            run.folder / f"{name}.txt",
        )
        self._path.write_text("")

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def say(self, line: str) -> None:
        with self._lock, self._path.open("a", encoding="utf-8") as file:
            file.write(line + "\n")
            print(line, flush=True)

    def in_parallel(self, jobs: Sequence[Job], share: float = 1.0) -> None:
        """Run jobs side by side, within a share of the time that is left."""
        deadline = time.monotonic() + share * self.seconds_left
        threads = {"OMP_NUM_THREADS": "1"}
        with ThreadPoolExecutor(self.run.workers) as pool:
            list(pool.map(lambda job: self._run(job, deadline, threads), jobs))

    def in_turn(self, jobs: Sequence[Job]) -> None:
        """Run each alone. None may take more than half of the time that is left, unless it is the last."""
        for at, job in enumerate(jobs, 1):
            self._run(job, time.monotonic() + self.seconds_left / (1 if at == len(jobs) else 2), {})

    def _run(self, job: Job, deadline: float, environment: dict[str, str]) -> None:
        started = time.monotonic()
        status = self._status(job, deadline - started, environment) if started < deadline else None
        outcome = "out of time" if status is None else "failed" if status else "passed"
        self.has_passed &= status == 0
        self.say(f"== {job.title}: {outcome}, {time.monotonic() - started:.0f} s")

    def _status(self, job: Job, seconds: float, environment: dict[str, str]) -> int | None:
        """The exit status, or None if the job had to be stopped."""
        with subprocess.Popen(
            job.command,
            cwd=ROOT,
            env=self._environment() | environment | (job.environment or {}),
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
        ) as process:

            def relay() -> None:
                for line in process.stdout or ():
                    self.say(f"{job.title}: {line.rstrip()}")

            (reader := threading.Thread(target=relay)).start()
            try:
                return process.wait(seconds)
            except subprocess.TimeoutExpired:
                return None
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)  # with any compiler that it started
                reader.join()

    def _environment(self) -> dict[str, str]:
        paths = os.pathsep.join(filter(None, [str(ROOT / "src"), os.environ.get("PYTHONPATH")]))
        environment = os.environ | {"PYTHONPATH": paths, "PYTHONUNBUFFERED": "1", "COLUMNS": "150"}
        if (tuning := self.run.folder / "tuning.json").exists():
            environment["TILESPARSE_TUNING"] = str(tuning)
        return environment | ({"TRITON_INTERPRET": "1"} if self.run.is_rehearsal else {})
