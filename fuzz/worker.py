"""One target under Atheris, in 2 GiB of memory. It goes on after a fault, and keeps each kind's smallest input."""

import gc
import resource
import sys
import traceback
from pathlib import Path
from types import FunctionType

import atheris

GUIDED = tuple(
    f"tilesparse.{name}"
    for name in ("io", "storage", "api", "distributed", "dgl.files", "dgl.construct", "dgl.frames", "dgl.schema")
)


def main(name, folder, seconds):
    resource.setrlimit(resource.RLIMIT_DATA, (2 << 30,) * 2)
    from fuzz.targets import TARGETS  # tilesparse reads the limit when it is imported.

    corpus, faults, scratch = (folder / each for each in ("corpus", "faults", "scratch"))
    for each in (corpus, faults, scratch):
        each.mkdir(exist_ok=True)
    target = TARGETS[name](scratch)

    def attempt(data):
        try:
            target.run(data)
        except BaseException as error:  # A panic in a library's Rust is no Exception.
            if isinstance(error, KeyboardInterrupt):
                raise
            frames = traceback.extract_tb(error.__traceback__)
            last = [frame for frame in frames if Path(frame.filename).parent.name == "fuzz" or _is_ours(frame)][-1]
            kept = faults / f"{type(error).__name__}-{Path(last.filename).stem}-{last.lineno}"
            if not kept.exists() or len(data) < kept.stat().st_size:
                kept.write_bytes(data)
                traceback.print_exc()

    for earlier in list(faults.iterdir()):  # One that has been fixed stays in the corpus.
        attempt(earlier.rename(corpus / earlier.name).read_bytes())
    for number, seed in enumerate(target.seeds):
        (corpus / f"seed-{number}").write_bytes(seed)
        attempt(seed)
    for function in gc.get_objects():
        if type(function) is FunctionType and function.__globals__.get("__name__", "").startswith(GUIDED):
            atheris.instrument_func(function)
    words = ("".join(f"\\x{byte:02x}" for byte in word) for word in target.words)
    (folder / "words").write_text("".join(f'"{word}"\n' for word in words) or "# none\n")
    options = {"max_total_time": seconds, "timeout": 30, "dict": folder / "words", "artifact_prefix": f"{faults}/"}
    atheris.Setup([name, str(corpus), *(f"-{key}={value}" for key, value in options.items())], attempt)
    atheris.Fuzz()


def _is_ours(frame):
    return Path(frame.filename).is_relative_to(Path(sys.modules["tilesparse"].__file__).parent)


main(sys.argv[1], Path(sys.argv[2]), sys.argv[3])
