import errno
import json

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.storage.container import Format
from tilesparse.storage.partition_folder import read_manifest


@pytest.mark.parametrize("one_way", [False, True])
def test_shuffled_cliques_go_to_a_rank_each(tmp_path, rng, one_way):
    group = np.arange(80) // 20
    dense, order = group[:, None] == group, rng.permutation(80)
    A = ts.from_coo(*order[np.stack(np.nonzero(np.tril(dense) if one_way else dense))])
    stats = ts.distributed.partition(A, 4, tmp_path / "parts")
    assert (stats.rows, stats.cols, stats.fetched, stats.imbalance) == ((20,) * 4, (20,) * 4, (0,) * 4, 1)
    assert stats.nnz == (A.nnz // 4,) * 4


def test_a_column_of_a_rectangular_matrix_goes_to_the_rank_that_uses_it(tmp_path, rng):
    row, col = np.nonzero(rng.permutation(60)[:, None] // 20 == rng.permutation(21) // 7)
    stats = ts.distributed.partition(ts.from_coo(row, col), 3, tmp_path / "parts")
    assert (stats.rows, stats.cols, stats.fetched) == ((20,) * 3, (7,) * 3, (0,) * 3)


def test_the_cut_does_not_depend_on_the_threads(cut, threads):
    A = ts.datasets.generate("arxiv", scale=0.05)
    checksums = {threads(count) or read_manifest(cut(A, 5)).checksum for count in (1, 3)}
    assert len(checksums) == 1


def test_a_partition_replaces_an_earlier_one_and_nothing_else(cut, entries):
    (cut(entries.matrix(), 3) / "part-0001.safetensors").write_bytes(b"")
    folder = cut(entries.matrix(), 1)
    assert sorted(file.name for file in folder.iterdir()) == ["manifest.json", "part-0000.safetensors"]
    (folder / "part-0001.safetensors").write_text("somebody's weights")
    with pytest.raises(ValueError, match=r"would replace part-0001\.safetensors"):
        cut(entries.matrix(), 2)


def test_a_full_disk_leaves_the_earlier_partition_or_none(cut, entries, tmp_path, monkeypatch):
    before, write = read_manifest(cut(entries.matrix(), 1)), Format.write

    def fill_up(self, path, *record):
        if path.name == "part-0001.safetensors":
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(self, path, *record)

    monkeypatch.setattr(Format, "write", fill_up)
    for name in ("parts", "new"):
        with pytest.raises(OSError, match=f"No space left on device: '.*{name}'"):
            cut(entries.matrix(), 2, name)
    assert [path.name for path in tmp_path.iterdir()] == ["parts"]
    assert read_manifest(tmp_path / "parts") == before


@pytest.mark.parametrize("parts", [0, 4097, 2.0, True])
def test_a_bad_number_of_parts_is_refused(cut, entries, parts):
    with pytest.raises((TypeError, ValueError), match="parts must be"):
        cut(entries.matrix(), parts)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade tilesparse"),
        ({"parts": []}, "was altered"),
        ({"format": "other"}, "is not a tilesparse partition"),
    ],
)
def test_an_altered_manifest_is_named(cut, entries, change, message):
    path = cut(entries.matrix(), 2) / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(ValueError, match=message):
        read_manifest(path.parent)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_that_an_editor_saved_again_still_opens(cut, entries, encoding):
    folder = cut(entries.matrix(), 2)
    before, path = read_manifest(folder), folder / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()), indent=4, sort_keys=True), encoding, newline="\r\n")
    assert read_manifest(folder) == before
