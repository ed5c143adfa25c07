import json
from pathlib import Path

import pytest

from benchmarks import command as benchmarks_command
from tilesparse import cli


class Command:
    """Runs a command line in this process."""

    def __init__(self, main, capsys):
        self._main = main
        self._capsys = capsys

    def _run(self, arguments):
        with pytest.raises(SystemExit) as done:
            self._main([str(argument) for argument in arguments])
        return done.value.code, *self._capsys.readouterr()

    def text(self, *arguments):
        status, out, err = self._run(arguments)
        assert (status, err) == (0, "")
        return out

    def warning(self, *arguments):
        """What a command that succeeds has on standard error."""
        status, _, err = self._run(arguments)
        assert status == 0
        return err

    def usage(self, *arguments):
        """What a wrong usage has on standard error."""
        status, out, err = self._run(arguments)
        assert (status, out) == (2, "")
        return err

    def json(self, *arguments):
        return json.loads(self.text(*arguments, "--json"), parse_constant=pytest.fail)

    def error(self, *arguments, status=1):
        """The message of a failure, which must be one line on standard error and nothing else."""
        found, out, err = self._run(arguments)
        assert (found, out) == (status, "")
        assert err.startswith("error: ")
        assert err.count("\n") == 1
        return err


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """The command line, in a folder where a.mtx is [[1, 0, 2], [0, -3, 0]]."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TILESPARSE_TRACEBACK", raising=False)
    Path("a.mtx").write_text("%%MatrixMarket matrix coordinate real general\n2 3 3\n1 3 2\n2 2 -3\n1 1 1\n")
    return Command(cli.main, capsys)


@pytest.fixture
def benchmarks(command, capsys):
    """`python -m benchmarks`, in the same folder."""
    return Command(benchmarks_command.main, capsys)
