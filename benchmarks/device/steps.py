"""The three steps, as lists of jobs. Nothing here imports a framework, so a broken one stops no step."""

import shutil
import sys

from benchmarks.device.jobs import Job, Step

# The comparisons, with those first that should not be lost if time runs out.
CASES = ("arxiv", "reddit", "training", "spmv", "attention", "spgemm", "mycielskian15", "products")

# The tests whose kernels read at the edges of arrays: masks, merges, repairs and runs.
_AT_EDGES = (
    "any_width infinit many_batches test_a_hub_is every_blocking 16_bits heads_broadcast both_scores test_device "
    "rows_of_every_length"
)
_SANITIZED = f"triton and not cuda_graph and ({' or '.join(_AT_EDGES.split())} or test_sddmm and every_type)"
_REHEARSED = "known_faults and triton-torch-cpu and hybrid"


def check(step: Step) -> None:
    """The conformance suite, which on a device has the tests of streams and graphs, and a part of it sanitized."""
    run = step.run
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "--no-skips",
        "--no-summary",
        "-p",
        "no:cacheprovider",
    ]
    # After a stray access, every later test of the process fails too.
    pytest += ["tests/conformance", "--device", run.device, "--at-once", "--maxfail", "10"]
    chosen = ["-k", _REHEARSED] if run.is_rehearsal else []
    jobs = [Job("doctor", [sys.executable, "-m", "tilesparse", "doctor"]), run.job("describe", "describe")]
    if run.device == "cuda" and (sanitizer := shutil.which("compute-sanitizer")):
        command = [sanitizer, "--error-exitcode", "1", "--report-api-errors", "no", *pytest, "-k", _SANITIZED]
        # Otherwise a stray access would land in PyTorch's pool, and go unseen.
        exposed = {"PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
        jobs += [Job(f"sanitizer {k}", [*command, "--shard", f"{k}/4"], exposed) for k in range(4)]
    else:
        step.say("== sanitizer: absent")
    shards = max(run.workers - len(jobs) + 2, 1)
    jobs += [Job(f"conformance {k}", [*pytest, *chosen, "--shard", f"{k}/{shards}"]) for k in range(shards)]
    step.in_parallel(jobs)


def tune(step: Step) -> None:
    """Each job that times anything improves tuning.json, which the later ones and the later steps read."""
    run = step.run
    if not run.is_rehearsal:
        step.in_parallel([run.job(f"compile {k}", "compile", k, run.workers) for k in range(run.workers)], 0.35)
    step.in_turn([run.job(name, name) for name in ("sweep", "fit", "split")])


def compare(step: Step) -> None:
    """Tiny forms of the cases first, side by side, to compile their kernels."""
    run = step.run
    (run.folder / "compare.jsonl").write_text("")
    if not run.is_rehearsal:
        step.in_parallel([run.job(f"compile for {name}", "warm", name) for name in CASES], 0.25)
    cases = [name for name in CASES if not run.is_rehearsal or name not in _LIKE_ARXIV]
    step.in_turn([run.job("describe", "describe"), *(run.job(name, "compare", name) for name in cases)])


_LIKE_ARXIV = ("reddit", "mycielskian15", "products")  # Only their sizes differ, so a rehearsal leaves them out.
STEPS = {"check": check, "tune": tune, "compare": compare}
