import pytest

from tilesparse.storage.atomic import atomic_folder, atomic_write


def write(path, contents=b"new", then=None):
    with atomic_write(path) as stream:
        stream.write(contents)
        if then:
            raise then


def test_an_interrupted_write_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt):
        write(tmp_path / "file", then=KeyboardInterrupt)
    assert not list(tmp_path.iterdir())


def test_a_replaced_file_keeps_its_permissions_and_its_links(tmp_path):
    file, link = tmp_path / "file", tmp_path / "link"
    file.write_bytes(b"old")
    file.chmod(0o600)
    link.symlink_to(file)
    write(link)
    assert (file.read_bytes(), file.stat().st_mode & 0o777, link.is_symlink()) == (b"new", 0o600, True)


def test_a_folder_or_a_missing_folder_is_named(tmp_path):
    with pytest.raises(ValueError, match="not a regular file"):
        write(tmp_path)
    with pytest.raises(FileNotFoundError, match="its folder does not exist"):
        write(tmp_path / "absent" / "file")


def fill(path, name, then=None):
    with atomic_folder(path) as draft:
        (draft / name).touch()
        if then:
            raise then


def test_a_folder_is_replaced_whole_or_not_at_all(tmp_path):
    fill(tmp_path / "folder", "first")
    with pytest.raises(KeyboardInterrupt):
        fill(tmp_path / "folder", "second", then=KeyboardInterrupt)
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["folder", "first"]
    fill(tmp_path / "folder", "third")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["folder", "third"]


def test_a_folder_replaces_no_file_and_not_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("file")
    with pytest.raises(ValueError, match="is not a folder"):
        fill("file", "inside")
    with pytest.raises(ValueError, match="the working folder cannot be replaced"):
        fill(".", "inside")
