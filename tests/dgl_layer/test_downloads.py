"""Downloads from a local server, archives, and pickles."""

import gzip
import hashlib
import os
import pickle
import tarfile

import local_network
import numpy as np
import pytest
from dataset_files import tarred, zipped

import tilesparse.dgl as dgl
from tilesparse.dgl.data import downloads
from tilesparse.dgl.data.raw_files import read_pickle
from tilesparse.dgl.data.utils import _get_dgl_url, check_sha1, download, extract_archive, get_download_dir, loadtxt

SHA1 = hashlib.sha1(b"whole").hexdigest()


@pytest.fixture(autouse=True)
def _no_pauses(monkeypatch):
    monkeypatch.setattr(downloads, "_PAUSE_SECONDS", 0)


def contents_of(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_test_can_look_up_another_machine(repository, monkeypatch, tmp_path):
    """Our own server stands in for the other machine."""
    monkeypatch.setattr(local_network, "_THIS_MACHINE", ())
    with pytest.raises(pytest.fail.Exception, match=r"reached for 127\.0\.0\.1"):
        download(_get_dgl_url("a"), tmp_path)
    assert repository.requests == []


def test_a_download_goes_to_a_file_or_into_a_folder(repository, monkeypatch, tmp_path):
    repository.files["x/a.txt"], url = b"whole", _get_dgl_url("x/a.txt")
    monkeypatch.chdir(tmp_path)
    assert download(url) == "a.txt"
    assert download(url, get_download_dir()) == str(tmp_path / "downloads" / "a.txt")
    assert check_sha1(download(url, tmp_path / "new" / "b", sha1_hash=SHA1.upper()), SHA1)
    assert contents_of(tmp_path) == dict.fromkeys(["a.txt", "downloads/a.txt", "new/b"], b"whole")


def test_without_overwrite_only_a_missing_or_wrong_file_is_fetched(repository, tmp_path):
    repository.files["a"] = b"whole"
    (tmp_path / "a").write_bytes(b"old")
    for checksum, expected in ((None, b"old"), (SHA1, b"whole"), (SHA1, b"whole")):
        download(_get_dgl_url("a"), tmp_path, overwrite=False, sha1_hash=checksum)
        assert (tmp_path / "a").read_bytes() == expected
    assert len(repository.requests) == 1


def test_passing_failures_are_tried_again(repository, tmp_path):
    repository.files["a"] = [503, (b"who", 5), b"wrong", 429, b"whole"]
    download(_get_dgl_url("a"), tmp_path, sha1_hash=SHA1)
    assert contents_of(tmp_path) == {"a": b"whole"}


@pytest.mark.parametrize(
    ("answer", "checksum", "message", "attempts"),
    [(404, None, "404", 1), (500, None, "500", 3), ((b"who", 5), None, "2 bytes early", 3), (b"x", SHA1, "SHA-1", 3)],
)
def test_a_failed_download_leaves_the_earlier_file(repository, tmp_path, answer, checksum, message, attempts):
    repository.files["a"] = answer
    (tmp_path / "a").write_bytes(b"old")
    with pytest.raises(dgl.DGLError, match=message):
        download(_get_dgl_url("a"), tmp_path, sha1_hash=checksum, retries=3)
    assert (contents_of(tmp_path), len(repository.requests)) == ({"a": b"old"}, attempts)


def test_an_address_must_be_of_the_web_and_name_a_file(repository, tmp_path):
    (tmp_path / "a").write_bytes(b"local")
    with pytest.raises(dgl.DGLError, match="must begin with http"):
        download((tmp_path / "a").as_uri(), tmp_path / "b")
    with pytest.raises(dgl.DGLError, match="does not end in a file's name"):
        download(_get_dgl_url(".."), tmp_path)


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zipped), ("a.tgz", tarred), ("A.TAR.GZ", tarred)])
def test_an_archive_is_added_to_a_folder(tmp_path, name, pack):
    (tmp_path / name).write_bytes(pack({"x/a": b"1", "./b": b"2", "/c": b"3"}))
    out = tmp_path / "new" / "out"
    extract_archive(tmp_path / name, out)
    (out / "b").write_bytes(b"changed")
    (out / "mine").write_bytes(b"4")
    extract_archive(tmp_path / name, out, overwrite=False)
    assert (out / "b").read_bytes() == b"changed"
    extract_archive(tmp_path / name, out)
    assert contents_of(out) == {"x/a": b"1", "b": b"2", "c": b"3", "mine": b"4"}


def test_gzip_and_links_within_an_archive(tmp_path):
    (tmp_path / "a.txt.gz").write_bytes(gzip.compress(b"1"))
    links = {"x/soft": (tarfile.SYMTYPE, "../b"), "hard": (tarfile.LNKTYPE, "b")}
    (tmp_path / "a.tgz").write_bytes(tarred({"b": b"2"} | links))
    for name in ("a.txt.gz", "a.tgz"):
        extract_archive(tmp_path / name, tmp_path / "out")
    assert contents_of(tmp_path / "out") == {"a.txt": b"1", "b": b"2", "x/soft": b"2", "hard": b"2"}
    assert not (tmp_path / "out" / "x" / "soft").is_symlink()


@pytest.mark.parametrize(
    ("name", "members"),
    [
        ("a.zip", {"../outside/kept": b"x"}),
        ("a.tgz", {"x/../../outside/kept": b"x"}),
        ("a.tgz", {"../out-too/new": b"x"}),
        ("a.tgz", {"link": (tarfile.SYMTYPE, "../outside"), "link/kept": b"x"}),
        ("a.tgz", {"link": (tarfile.LNKTYPE, "../outside/kept")}),
        ("a.tgz", {"one": (tarfile.SYMTYPE, "two"), "two": (tarfile.SYMTYPE, "one")}),
        ("a.tgz", {"pipe": (tarfile.FIFOTYPE, "")}),
        ("a.zip", {"there/kept": b"x"}),
    ],
)
def test_nothing_is_written_outside_the_folder_or_before_all_is_checked(tmp_path, name, members):
    for folder in ("out", "outside"):
        (tmp_path / folder).mkdir()
    (tmp_path / "outside" / "kept").write_bytes(b"kept")
    (tmp_path / "out" / "there").symlink_to(tmp_path / "outside")
    (tmp_path / name).write_bytes((zipped if name == "a.zip" else tarred)({"first": b"1"} | members))
    before = contents_of(tmp_path)
    with pytest.raises(dgl.DGLError, match=f"cannot extract .*{name}"):
        extract_archive(tmp_path / name, tmp_path / "out")
    assert contents_of(tmp_path) == before


def test_a_hard_link_in_the_folder_is_replaced_and_not_written_through(tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "kept").write_bytes(b"kept")
    (tmp_path / "out" / "a").hardlink_to(tmp_path / "kept")
    (tmp_path / "a.zip").write_bytes(zipped({"a": b"new"}))
    extract_archive(tmp_path / "a.zip", tmp_path / "out")
    assert [(tmp_path / name).read_bytes() for name in ("kept", "out/a")] == [b"kept", b"new"]


def test_a_damaged_archive_leaves_no_folder_that_would_pass_for_the_dataset(repository):
    class Mine(dgl.data.DGLBuiltinDataset):
        def process(self):
            self.found = sorted(os.listdir(self.raw_path))  # noqa: PTH208

    whole = zipped({"a": b"first", "b": b"second"})
    repository.files["mine.zip"] = [whole.replace(b"second", b"secand"), whole]
    with pytest.raises(dgl.DGLError, match="Bad CRC"):
        Mine("mine", _get_dgl_url("mine.zip"))
    assert [Mine("mine", _get_dgl_url("mine.zip")).found for _ in range(2)] == [["a", "b"]] * 2
    assert len(repository.requests) == 2


@pytest.mark.parametrize("protocol", range(pickle.HIGHEST_PROTOCOL + 1))
def test_a_pickle_may_hold_numbers_and_nothing_that_runs(tmp_path, protocol):
    def through_file(value):
        (tmp_path / "a").write_bytes(pickle.dumps(value, protocol))
        return read_pickle(tmp_path / "a")

    value = {"a": [np.arange(6.0).reshape(2, 3).T, np.int32(200)], "b": (1, "x")}
    np.testing.assert_equal(through_file(value), value)
    for refused in (os.getcwd, np.array([{}]), np.load):
        with pytest.raises(pickle.UnpicklingError, match="may hold only"):
            through_file(refused)


def test_a_table_has_two_axes_and_keeps_its_fractions(tmp_path):
    for text, expected in (("\ufeff1, 2\r\n\r\n", np.array([[1, 2]])), ("1\n2.5\n", np.array([[1], [2.5]]))):
        (tmp_path / "a").write_bytes(text.encode())
        np.testing.assert_array_equal(loadtxt(tmp_path / "a", ","), expected, strict=True)
