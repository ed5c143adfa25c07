"""One job of a step: `python -m benchmarks.device.worker DEVICE FOLDER JOB [ARGUMENT ...]`."""

import sys
from contextlib import nullcontext
from pathlib import Path

import tilesparse as ts
from benchmarks.device import compare, fit, sweep
from benchmarks.device.bench import Bench


def main(device: str, folder: str, job: str, *arguments: str) -> None:
    # A device chooses Triton itself, and a program's matrices on the host stay with the CPU.
    with ts.use_backend("triton") if device == "cpu" else nullcontext():
        bench = Bench(device, Path(folder), is_tiny=device == "cpu" or job in ("compile", "warm"))
        match job, arguments:
            case "describe", ():
                print(f"tuning: {bench.tuning.measured_on or 'the packaged estimates'}; SpGEMM: {bench.spgemm_backend}")
            case "compile", (share, shares):
                sweep.compile_candidates(bench, int(share), int(shares))
            case "sweep", ():
                sweep.sweep(bench)
            case "fit", ():
                fit.fit_costs(bench)
            case "split", ():
                fit.sweep_split(bench)
            case "warm" | "compare", (case,):
                compare.compare(bench, case, is_recorded=job == "compare")
            case _:
                raise ValueError(f"there is no job {job} {arguments}")


if __name__ == "__main__":
    main(*sys.argv[1:])
