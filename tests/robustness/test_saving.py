"""Every kind of save, when the process is killed or runs out of disk or memory."""

import errno
import fcntl
import itertools
import multiprocessing
import os
import resource
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import tilesparse as ts
from tilesparse.runtime import limits
from tilesparse.storage.atomic import atomic_folder, atomic_write
from tilesparse.storage.plan_file import read_plan_file, write_plan_file

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def save_graphs(path, A):
    import tilesparse.dgl as dgl

    dgl.save_graphs(path, dgl.graph(A.coo()))


def save_info(path, A):
    from tilesparse.dgl.data import utils

    utils.save_info(path, A.values)


SAVES = {
    "a.mtx": ts.save,
    "a.mtx.gz": ts.save,
    "a.npz": ts.save,
    "a.plan": lambda path, A: ts.plan(A).save(path),
    "parts": lambda path, A: ts.distributed.partition(A, 2, path),
    "a.graphs": save_graphs,
    "a.info": save_info,
}


def matrix(nnz):
    rng = np.random.default_rng(0)
    return ts.from_coo(*rng.integers(200, size=(2, nnz)), rng.random(nnz, np.float32))


def contents(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def status_of(function):
    """How a forked child that calls it ends."""
    child = multiprocessing.get_context("fork").Process(target=function, daemon=True)
    child.start()
    child.join(120)
    return child.exitcode


def die(*_):
    os.kill(os.getpid(), signal.SIGKILL)


@pytest.fixture(params=SAVES)
def saved(request, tmp_path):
    """A path with a small matrix in it, and a function that saves a larger one there."""
    if request.param in ("a.graphs", "a.info"):
        pytest.importorskip("torch")
    path, save = tmp_path / request.param, SAVES[request.param]
    save(path, matrix(5000))  # A child then has nothing to compile.
    save(path, matrix(9))
    return path, lambda: save(path, matrix(5000))


def test_a_save_killed_halfway_loses_nothing_and_the_next_one_clears_up(saved):
    path, save = saved
    before = contents(path.parent)

    def save_until_killed():
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL)  # The system ends the process inside the write.
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
        save()

    assert status_of(save_until_killed) == -signal.SIGXFSZ
    assert {name: held for name, held in contents(path.parent).items() if str(name)[0] != "."} == before
    save()
    assert os.listdir(path.parent) == [path.name]  # noqa: PTH208


def test_a_save_follows_a_link_and_keeps_the_permissions(saved):
    path, save = saved
    real = path.rename(path.with_name(f"real-{path.name}"))
    path.symlink_to(real)
    real.chmod(0o710)
    before = contents(real.parent)
    save()
    assert (path.is_symlink(), real.stat().st_mode & 0o777) == (True, 0o710)
    assert contents(real.parent) != before


def test_a_save_does_not_replace_a_pipe(saved):
    path, save = saved
    path.rename(path.with_name("aside"))
    os.mkfifo(path)
    with pytest.raises(Exception, match="it exists and is not a"):
        save()
    assert path.is_fifo()


def test_a_refused_write_names_the_file_and_leaves_all_as_it_was(saved):
    path, save = saved
    before = contents(path.parent)

    def save_without_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000))
        with pytest.raises(OSError, match="File too large") as caught:
            save()
        assert str(path) in str(caught.value)

    assert (status_of(save_without_room), contents(path.parent)) == (0, before)


def test_a_folder_that_a_killed_writer_had_moved_aside_comes_back(tmp_path):
    (folder := tmp_path / "folder").mkdir()
    (folder / "precious").touch()

    def replace():
        rename = Path.rename
        Path.rename = lambda source, target: die() if target == folder else rename(source, target)
        with atomic_folder(folder):
            pass

    assert (status_of(replace), folder.exists()) == (-signal.SIGKILL, False)
    with pytest.raises(ZeroDivisionError), atomic_folder(folder):
        _ = 1 / 0
    assert contents(tmp_path) == {Path("folder"): False, Path("folder/precious"): b""}


def test_writers_of_one_file_leave_each_others_drafts_alone(tmp_path):
    def write(number):
        with atomic_write(tmp_path / "file") as stream:
            stream.write(bytes([number]) * 100)

    with atomic_write(tmp_path / "file") as stream:
        stream.write(b"last")
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(write, range(100)))
        assert len(set((tmp_path / "file").read_bytes())) == 1
    assert contents(tmp_path) == {Path("file"): b"last"}


def write(path, contents=b"new"):
    with atomic_write(path) as stream:
        stream.write(contents)


def fill(path, contents=b"new"):
    with atomic_folder(path) as draft:
        write(draft / "inside", contents)


def killed_at(step, function):
    """Whether a child that calls it was killed before that step on the file system, rather than finish."""
    steps = itertools.count()

    def count(event, _):
        if event.startswith(("open", "os.", "fcntl.", "shutil.")) and event != "os.kill" and next(steps) == step:
            die()

    status = status_of(lambda: sys.addaudithook(count) or function())
    assert status in (0, -signal.SIGKILL)
    return bool(status)


@pytest.mark.parametrize("save", [write, fill])
def test_a_save_killed_at_any_step_is_cleared_by_the_next(tmp_path, save):
    save(path := tmp_path / "target")
    clean = contents(tmp_path)
    for step in itertools.count():
        was_killed = killed_at(step, lambda: save(path))
        save(path)
        assert contents(tmp_path) == clean
        if not was_killed:
            break
    assert step > 5


def test_litter_goes_and_a_live_draft_stays_whichever_writer_came_first(tmp_path):
    def write_until_killed():
        with atomic_write(tmp_path / "file"):
            die()

    with atomic_write(tmp_path / "file") as stream:
        assert status_of(write_until_killed) == -signal.SIGKILL
        stream.write(b"alive")
    assert (tmp_path / "file").read_bytes() == b"alive"
    write(tmp_path / "file")
    assert contents(tmp_path) == {Path("file"): b"new"}


def test_a_writer_that_has_not_yet_taken_its_lock_survives_another(tmp_path, monkeypatch):
    def after_another_write(*arguments):
        monkeypatch.undo()
        write(tmp_path / "file", b"first")
        fcntl.flock(*arguments)

    monkeypatch.setattr(fcntl, "flock", after_another_write)
    write(tmp_path / "file", b"second")
    assert contents(tmp_path) == {Path("file"): b"second"}


def test_a_writer_without_locks_is_left_alone(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    with atomic_write(tmp_path / "file") as stream:
        write(tmp_path / "file")
        monkeypatch.undo()
        write(tmp_path / "file")
        stream.write(b"last")
    assert contents(tmp_path) == {Path("file"): b"last"}


def test_a_link_in_the_place_of_the_hidden_folder_is_not_followed(tmp_path):
    with atomic_write(tmp_path / "file"):
        [hidden] = tmp_path.iterdir()
    fill(tmp_path / "precious")
    hidden.symlink_to(tmp_path / "precious")
    write(tmp_path / "file")
    assert (tmp_path / "precious" / "inside").read_bytes() == b"new"


@pytest.mark.parametrize(
    "kind", ["plan", "small graphs", *(pytest.param(each, marks=pytest.mark.long) for each in ("part", "large graph"))]
)
def test_a_load_without_room_is_a_memory_error(tmp_path, fresh_python, kind):
    """In a new process, since a fork would inherit memory that is free but mapped."""
    path, nodes, rng = tmp_path / "saved", 1 << 15, np.random.default_rng(0)
    A = ts.from_csr(np.arange(nodes + 1) * 32, rng.integers(nodes, size=32 * nodes), np.ones(32 * nodes))
    if kind == "plan":
        ts.plan(A, strategy="rows", reorder=False).save(path)
        setup = "load = ts.load_plan"
    elif kind == "part":
        ts.distributed.partition(A, 1, path)
        setup = "load = lambda path: folder.read_part(path, folder.read_manifest(path), 0)"
    else:
        dgl = pytest.importorskip("tilesparse.dgl", exc_type=ImportError)
        dgl.save_graphs(path, dgl.graph(A.coo()) if kind == "large graph" else [dgl.graph(([0] * 9, [1] * 9))] * 20_000)
        setup = "from tilesparse.dgl import load_graphs as load"
    size = sum(each.stat().st_size for each in tmp_path.rglob("*"))
    printed = fresh_python(f"""
        import resource, tilesparse as ts, tilesparse.storage.partition_folder as folder
        {setup}
        taken = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        for share in (0.5, 0.8, 1.1, 1.5, 1.9):
            resource.setrlimit(resource.RLIMIT_AS, (taken + int(share * {size}), resource.RLIM_INFINITY))
            try:
                load({str(path)!r})
            except MemoryError:
                print(share)
    """)
    assert printed.split()[:2] == ["0.5", "0.8"]


def test_a_file_past_the_limit_is_named_and_not_called_damaged(tmp_path, monkeypatch):
    dgl = pytest.importorskip("tilesparse.dgl", exc_type=ImportError)
    for name in ("a.plan", "a.graphs"):
        SAVES[name](tmp_path / name, matrix(5000))
    monkeypatch.setattr(limits, "memory_bytes", lambda: 9000)
    for name, load in (("a.plan", ts.load_plan), ("a.graphs", dgl.load_graphs)):
        with pytest.raises(MemoryError, match=rf"{name}(: one of its records)? needs .* cannot fit"):
            load(tmp_path / name)


def test_a_plan_is_saved_without_a_copy_of_its_arrays(tmp_path):
    arrays = {"odd": np.ones(3, np.uint8), "large": np.arange(6 << 20), "none": np.empty(0, np.int32)}

    def save_in_little_memory():
        taken = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (taken + (16 << 20),) * 2)
        write_plan_file(tmp_path / "file", {}, arrays)

    assert status_of(save_in_little_memory) == 0
    np.testing.assert_equal(read_plan_file(tmp_path / "file")[1], arrays)


@pytest.mark.long
def test_a_full_disk_is_one_message_and_loses_nothing(tmp_path):
    """On a file system of 256 KiB, which is mounted in a namespace of the test's own."""
    script = f"""
        mount -t tmpfs -o size=256k none "$PWD" && cd "$PWD" || exit
        tilesparse() {{ {sys.executable} -m tilesparse "$@" 2>&1 >/dev/null; }}
        for save in "convert MATRIX a.mtx" "convert MATRIX a.npz" "prepare MATRIX --output a.plan" \
                "run MATRIX --width 7 --output y.npy" "partition MATRIX --parts 2 --output parts"; do
            tilesparse ${{save/MATRIX/gen:arxiv@0.001}}
            before=$(find . -type f -exec cksum {{}} + | sort; ls -A)
            tilesparse ${{save/MATRIX/gen:arxiv@0.2}}
            [ "$before" = "$(find . -type f -exec cksum {{}} + | sort; ls -A)" ] || echo "changed by $save"
        done
    """
    command = ["unshare", "--map-root-user", "--mount", "bash", "-c", script]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stdout
    names = ("a.mtx", "a.npz", "a.plan", "y.npy", "parts")
    assert printed.splitlines() == [f"error: {name}: No space left on device" for name in names]


@pytest.mark.long
def test_a_read_only_install_with_no_cache_folder_works(tmp_path):
    site = tmp_path / "site"
    shutil.copytree(Path(ts.__file__).parent, site / "tilesparse", ignore=shutil.ignore_patterns("__pycache__"))
    environment = {"PYTHONPATH": str(site), "HOME": str(site), "PATH": os.environ["PATH"]}
    # Root ignores permissions unless it gives up its capabilities.
    plain = [] if os.geteuid() else ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    script = "import numpy, tilesparse as ts; print(ts.__file__, ts.plan(ts.from_coo([0], [1])) @ numpy.arange(2.0))"
    before = contents(site)
    subprocess.run(["chmod", "-R", "a-w", site], check=True)
    try:
        done = subprocess.run([*plain, sys.executable, "-c", script], env=environment, capture_output=True, text=True)
    finally:
        subprocess.run(["chmod", "-R", "u+w", site], check=True)
    assert (done.stdout, done.stderr) == (f"{site}/tilesparse/__init__.py [1.]\n", "")
    assert contents(site) == before
