from pathlib import Path

import pytest


def test_partition_writes_a_folder_and_reports_each_rank(command):
    report = command.json("partition", "a.mtx", "--parts", 2, "--output", "parts")["partition"]
    assert (report["rows"], sorted(report["nnz"]), report["fetched"]) == ([1, 1], [1, 2], [0, 0])
    assert report["imbalance"] == 6 / 5.5
    assert "rows fetched" in command.text("partition", "a.mtx", "--parts", 3, "--output", "parts")
    assert len(list(Path("parts").iterdir())) == 4


def test_a_bad_output_is_refused_before_the_matrix_is_made(command):
    Path("mine").mkdir()
    Path("mine/notes.txt").touch()
    assert "would replace notes.txt" in command.error("partition", "gen:reddit", "--parts", 2, "--output", "mine")
    assert "not a folder" in command.error("partition", "gen:reddit", "--parts", 2, "--output", "a.mtx")


@pytest.mark.parametrize("path", ["parts", "parts/part-0000.safetensors"])
def test_a_partition_is_not_taken_for_a_matrix(command, path):
    command.text("partition", "a.mtx", "--parts", 1, "--output", "parts")
    assert "a partition, which tilesparse.distributed.load opens" in command.error("inspect", path)
