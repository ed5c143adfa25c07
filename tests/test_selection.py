"""Every collected test is run, skipped or counted as deselected, and `scripts/test` installs only when it must."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
pytestmark = pytest.mark.slow

ON_NUMPY = '@pytest.mark.rigs(where=lambda rig: rig[:2] == ("cpu", "numpy"))'
ON_NOTHING = "@pytest.mark.rigs(where=lambda rig: False)"
CONFORMANCE = {
    "conformance/test_sample.py": f"""
{ON_NUMPY}
def test_runs(rig): pass

@pytest.mark.skip(reason="on purpose")
{ON_NUMPY}
def test_skipped(rig): pass

{ON_NOTHING}
def test_without_a_rig(rig): pass

{ON_NOTHING}
def test_without_a_rig_or_a_type(rig, dtype): pass
""",
}


@pytest.fixture
def counts(tmp_path):
    """Run pytest on some files under copies of our configuration. Gives the counts in its last line."""

    def run(files, *options):
        for name in ("pyproject.toml", "tests/conftest.py", "tests/conformance/conftest.py"):
            (tmp_path / name).parent.mkdir(exist_ok=True)
            shutil.copy(ROOT / name, tmp_path / name)
        for name, text in files.items():
            (tmp_path / "tests" / name).parent.mkdir(exist_ok=True)
            (tmp_path / "tests" / name).write_text(f"import pytest\n{text}")
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(str(ROOT / name) for name in ("src", "tests"))}
        command = [sys.executable, "-m", "pytest", "--quiet", *options]
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
        return {outcome: int(count) for count, outcome in re.findall(r"(\d+) (\w+)", done.stdout.splitlines()[-1])}

    return run


def test_a_skip_is_reported_and_a_test_without_a_rig_is_deselected(counts):
    assert counts(CONFORMANCE) == {"passed": 1, "skipped": 1, "deselected": 2}


def test_no_skips_refuses_the_skip_alone(counts):
    assert counts(CONFORMANCE, "--no-skips") == {"passed": 1, "error": 1, "deselected": 2}


def test_a_quick_run_takes_a_new_file_and_counts_what_it_leaves_out(counts):
    files = {
        "test_new.py": """
def test_plain(): pass

@pytest.mark.slow
def test_slow(): pass

@pytest.mark.long
def test_long(): pass

def test_in_a_new_process(fresh_python): pass
""",
        "robustness/test_any.py": "def test_in_a_slow_folder(): pass",
    }
    assert counts(files, "--quick") == {"passed": 1, "deselected": 4}
    assert counts(files) == {"passed": 4, "deselected": 1}


def test_the_script_runs_pip_until_it_succeeds_and_again_when_the_project_changes(tmp_path):
    shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / ".venv/bin").mkdir(parents=True)
    for name, body in {"pip": 'echo pip >>calls; exit "$PIP_STATUS"', "pytest": 'echo "$@" >>calls'}.items():
        (tmp_path / ".venv/bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / ".venv/bin" / name).chmod(0o755)

    def calls(project, pip_status=0):
        (tmp_path / "pyproject.toml").write_text(project)
        (tmp_path / "calls").write_text("")
        environment = os.environ | {"PIP_STATUS": str(pip_status)}
        subprocess.run(["scripts/test", "--quick"], cwd=tmp_path, env=environment, capture_output=True)
        return (tmp_path / "calls").read_text().split()

    assert calls("first", pip_status=1) == ["pip"]
    assert calls("first") == ["pip", "pip", "--quick"]
    assert calls("first") == ["--quick"]
    assert calls("second") == ["pip", "pip", "--quick"]
