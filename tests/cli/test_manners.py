import json
import os
import pty
import resource
import subprocess
import sys
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.api.settings import get_num_threads
from tilesparse.cli.common.display import print_json
from tilesparse.cli.common.sources import Source
from tilesparse.runtime.host import describe_host


def test_names_print_as_text(command):
    name = "[bold]x\x1b[2J:smile:.txt"
    Path(name).write_text("[red]a\u202e b\n[red]a\u202e c\n", encoding="utf-8")
    text = command.text("inspect", name, "--relabel")
    assert "[bold]x\\x1b[2J:smile:.txt" in text
    assert "([red]a\\u202e)" in text
    assert "gone\\x1b[2J\\n" in command.error("inspect", "gone\x1b[2J\n")


@pytest.mark.parametrize("argument", ["b\x1b]0;\x9b.mtx", "--b\x1b]0;\x9b"])
def test_a_wrong_usage_quotes_its_argument_as_text(command, argument):
    text = command.usage("inspect", "a.mtx", argument)
    assert (text.startswith("Usage: "), "b\\x1b]0;\\x9b" in text) == (True, True)


def test_the_version_is_printed(command):
    assert command.text("--version") == f"tilesparse {ts.__version__}\n"


@pytest.mark.parametrize(
    "arguments", ["run --output .npy", "prepare --output .plan", "partition --parts 1 --output .d", "convert .npz"]
)
def test_the_names_of_inputs_and_outputs_print_as_text(command, arguments):
    name, (verb, *options, suffix) = "[red]\x1b[2J\x9b", arguments.split()
    Path("a.mtx").rename(name)
    text = command.text(verb, name, *options, name + suffix)
    assert f"[red]\\x1b[2J\\x9b{suffix}" in text
    assert text.replace("\n", "").isprintable()


def test_an_output_that_cannot_grow_is_named_with_the_cause(command):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    command.text("run", "a.mtx")
    resource.setrlimit(resource.RLIMIT_FSIZE, (500, before[1]))
    try:
        message = command.error("run", "a.mtx", "--output", "y.npy")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)
    assert (message, Path("y.npy").exists()) == ("error: y.npy: File too large\n", False)


def test_a_malformed_file_is_reported_with_its_line(command):
    Path("a.mtx").write_text(Path("a.mtx").read_text().replace("2 2 -3", "2 9 -3"))
    assert "line 4" in command.error("run", "a.mtx")


def test_a_warning_is_one_line(command, monkeypatch):
    real = Source.open
    monkeypatch.setattr(Source, "open", lambda source: warnings.warn("take\x1bcare", stacklevel=1) or real(source))
    assert command.warning("convert", "a.mtx", "a.npz") == "warning: take\\x1bcare\n"


def test_words_of_the_file_are_not_taken_for_options(command):
    Path("e.txt").write_text("0 1\n1 relabel=True\n")
    message = command.error("convert", "e.txt", "e.npz")
    assert "the id 'relabel=True' is not a whole number; --relabel takes any ids" in message


@pytest.mark.parametrize(
    ("error", "status", "message"),
    [
        (KeyboardInterrupt(), 130, "interrupted"),
        (MemoryError(), 1, "out of memory"),
        (KeyError("x"), 1, "unexpected KeyError"),
    ],
)
def test_any_failure_is_one_message(command, monkeypatch, error, status, message):
    def fail(source):
        raise error

    monkeypatch.setattr(Source, "open", fail)
    assert message in command.error("run", "a.mtx", status=status)


@pytest.mark.parametrize(
    "then", [lambda: [time.sleep(0.01) for _ in range(1000)] and pytest.fail("it ran on"), lambda: 1 / 0]
)
def test_an_interrupt_that_python_drops_still_stops_the_command(command, monkeypatch, then):
    class Dropping:
        def __del__(self):
            raise KeyboardInterrupt

    def drop(source):
        Dropping()
        then()

    monkeypatch.setattr(Source, "open", drop)
    assert "interrupted" in command.error("run", "a.mtx", status=130)


def test_json_has_null_for_what_it_cannot_spell(capsys):
    print_json({"figures": (np.float32("nan"), float("inf"), np.int64(3))})
    assert json.loads(capsys.readouterr().out) == {"figures": [None, None, 3]}


def test_doctor_reports_the_host_and_the_back_end(command):
    report = command.json("doctor")
    assert (report["host"]["isa"], report["threads"]) == (describe_host().isa, get_num_threads())
    assert report["packages"]["numpy"] == np.__version__
    assert report["devices"][0] == {"framework": "numpy", "device": "cpu", "backend": "cpu", "problem": None}
    assert describe_host().isa in command.text("doctor")


def test_doctor_says_when_a_forced_back_end_is_missing(command, monkeypatch):
    monkeypatch.setenv("TILESPARSE_BACKEND", "abacus")
    assert "no back end: TILESPARSE_BACKEND" in command.text("doctor")
    assert "abacus" in command.error("run", "gen:reddit")


def test_a_run_imports_nothing_heavy_that_it_does_not_use(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "tilesparse", "run", "a.mtx", "--json"]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert json.loads(done.stdout)["check"]["passed"]
    assert "tilesparse.cli.run" in imported
    assert not imported & {"torch", "matplotlib", "tilesparse.cli.bench.peers"}


def test_progress_goes_to_a_terminal_and_leaves_the_json_clean(command):
    screen, terminal = pty.openpty()
    arguments = [sys.executable, "-m", "tilesparse", "convert", "gen:arxiv@0.01", "a.npz", "--json"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        with suppress(OSError):  # Linux ends a closed terminal with an error.
            while piece := os.read(screen, 1 << 16):
                shown += piece
        os.close(screen)
        assert json.load(process.stdout)["output"] == "a.npz"
    assert b"Drawing edges" in shown
