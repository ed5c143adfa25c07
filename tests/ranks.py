"""Real processes that join a Gloo group on loopback, and run a test module's function together."""

import functools
import multiprocessing
import os
import runpy
import tempfile
import traceback
from datetime import timedelta
from pathlib import Path
from typing import NamedTuple

_PATIENCE = 600  # Seconds. A rank may have kernels to compile.


class Failure(NamedTuple):
    """What a rank raised."""

    kind: str
    message: str
    trace: str


def _serve(pipe):
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    import torch.distributed as dist

    module = functools.cache(runpy.run_path)
    while True:
        file, name, arguments, store, size, rank = pipe.recv()
        dist.init_process_group("gloo", store, timedelta(seconds=_PATIENCE), size, rank)
        try:
            answer = module(file)[name](*arguments)
        except BaseException as error:  # A failed `pytest.raises` is no `Exception`.
            answer = Failure(type(error).__name__, str(error), traceback.format_exc())
        pipe.send(answer)
        dist.destroy_process_group()


class Ranks:
    """The processes live from one test to the next, each time in a new group."""

    def __init__(self):
        self._context, self._workers = multiprocessing.get_context("forkserver"), {}
        self._context.set_forkserver_preload(["torch.distributed", "tilesparse", "pytest"])

    def _pipe(self, rank):
        if rank not in self._workers:
            ours, theirs = self._context.Pipe()
            process = self._context.Process(target=_serve, args=[theirs], daemon=True)
            process.start()
            theirs.close()
            self._workers[rank] = process, ours
        return self._workers[rank][1]

    def attempt(self, size, job, *arguments, lost=None):
        """Each rank's answer or `Failure`. The `lost` one is not waited for."""
        try:
            with tempfile.TemporaryDirectory() as folder:
                store = Path(folder, "store").as_uri()
                for rank in range(size):
                    self._pipe(rank).send((job.__code__.co_filename, job.__name__, arguments, store, size, rank))
                return [self._answer(rank) for rank in range(size) if rank != lost]
        except BaseException:
            self.stop()
            raise
        finally:
            if lost is not None:
                self.stop()

    def _answer(self, rank):
        assert self._pipe(rank).poll(_PATIENCE), f"rank {rank} hangs"
        return self._pipe(rank).recv()

    def run(self, size, job, *arguments):
        """Each rank's answer. None may fail."""
        answers = self.attempt(size, job, *arguments)
        traces = [answer.trace for answer in answers if isinstance(answer, Failure)]
        assert not traces, "\n".join(traces)
        return answers

    def stop(self):
        while self._workers:
            process, pipe = self._workers.popitem()[1]
            process.kill()
            process.join()
            pipe.close()
