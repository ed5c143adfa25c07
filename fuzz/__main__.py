"""Fuzz each of the named readers, or all of them, in a process of its own. Fails if any has a fault."""

import argparse
import subprocess
import sys
from pathlib import Path

from fuzz.targets import TARGETS

parser = argparse.ArgumentParser("python -m fuzz", description=__doc__)
parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
parser.add_argument("--seconds", type=int, default=60, help="for each target")
parser.add_argument("--folder", type=Path, default=Path(".fuzz"), help="keeps the corpora and the faults")
arguments = parser.parse_args()
if unknown := set(arguments.targets) - set(TARGETS):
    parser.error(f"there is no target {unknown.pop()!r}")

failed = False
for name in arguments.targets or TARGETS:
    folder = arguments.folder / name
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "log").open("w") as log:
        command = [sys.executable, "-m", "fuzz.worker", name, folder, str(arguments.seconds)]
        status = subprocess.run(command, stderr=log).returncode
    faults = sorted(folder.glob("faults/*"))
    ending = (folder / "log").read_text(errors="replace").splitlines()[-1]
    print(f"{name}: {ending}", *(f"  {fault}" for fault in faults), sep="\n", flush=True)
    failed = failed or bool(status or faults)
sys.exit(failed)
