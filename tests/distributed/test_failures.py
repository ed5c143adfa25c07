"""What every rank is told when one of them fails. Functions with no `test_` run on the ranks."""

import os
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

import tilesparse as ts
from tilesparse.runtime import limits
from tilesparse.storage import partition_folder

torch = pytest.importorskip("torch")
dist = torch.distributed


@pytest.fixture
def folder(cut, make_entries):
    return cut(make_entries(30, 30, 90).matrix(), 3)


def load_without_exchange(*folders):
    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(dist, "batch_isend_irecv")
        ts.distributed.load(folders[dist.get_rank() % len(folders)])


def test_the_wrong_world_size_is_named(ranks, folder):
    for failure in ranks.attempt(2, load_without_exchange, folder):
        assert (failure.kind, "has 3 parts, but the world size is 2" in failure.message) == ("ValueError", True)


def flip_a_bit(path):
    contents = path.read_bytes()
    path.write_bytes(contents[:-9] + bytes([contents[-9] ^ 1]) + contents[-8:])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (os.remove, "part 1 of the partition is missing"),
        (flip_a_bit, "damaged or was altered"),
        (lambda path: os.truncate(path, path.stat().st_size - 1), "cut short"),
        (lambda path: shutil.copy(path.with_name("part-0002.safetensors"), path), "another rank's"),
    ],
)
def test_every_rank_names_a_missing_or_altered_part(ranks, folder, damage, cause):
    damage(folder / "part-0001.safetensors")
    for rank, failure in enumerate(ranks.attempt(3, load_without_exchange, folder)):
        assert cause in failure.message
        assert "part-0001.safetensors" in failure.message
        assert failure.message.startswith("rank 1 cannot load") == (rank != 1)


def load_without_room_on_rank_1(folder):
    with pytest.MonkeyPatch.context() as patch:
        if dist.get_rank() == 1:
            patch.setattr(limits, "memory_bytes", lambda: 9)
        ts.distributed.load(folder)


def test_one_ranks_lack_of_memory_is_a_memory_error_on_all(ranks, folder):
    failures = ranks.attempt(3, load_without_room_on_rank_1, folder)
    assert [failure.kind for failure in failures] == ["MemoryError", "TooLargeError", "MemoryError"]
    assert all("part-0001.safetensors needs" in failure.message for failure in failures)


def test_a_rank_needs_only_the_manifest_and_its_own_part(ranks, folder, tmp_path):
    for rank in range(3):
        others = shutil.ignore_patterns(f"part-000[!{rank}]*")
        shutil.copytree(folder, tmp_path / str(rank), ignore=others)
    ranks.run(3, load_without_exchange, *(tmp_path / str(rank) for rank in range(3)))


def test_ranks_that_open_different_partitions_are_told(ranks, cut, folder, make_entries):
    other = cut(make_entries(30, 30, 90, seed=1).matrix(), 3, "other")
    for failure in ranks.attempt(3, load_without_exchange, folder, folder, other):
        assert "ranks 0 and 2 have opened different partitions" in failure.message


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("send", lambda ids: ids + 30, "does not hold a valid part: send"),
        ("fetch_counts", lambda counts: counts + 1, "fetch_counts must be 3 counts"),
        ("send_counts", lambda counts: counts[[1, 2, 0]], "disagree on what they exchange"),
    ],
)
def test_right_checksums_do_not_excuse_wrong_contents(ranks, folder, tmp_path, name, change, cause):
    manifest = partition_folder.read_manifest(folder)
    parts = [partition_folder.read_part(folder, manifest, rank) for rank in range(3)]
    parts[1][1][name] = change(parts[1][1][name])
    partition_folder.write_partition(folder, manifest.description, parts)
    for failure in ranks.attempt(3, load_without_exchange, folder):
        assert cause in failure.message


def differ(folder, other):
    D, E, is_odd = ts.distributed.load(folder), ts.distributed.load(other), dist.get_rank() == 2
    x = torch.ones(len(D.cols), 4)
    for matrix, operand in ((D, x[:, :3]), (D, x.double()), (D.T, x), (E, torch.ones(len(E.cols), 4))):
        with pytest.raises(ValueError, match=r"rank 0 has D @ X of shape \(n, 4\) and type float32 .* and rank 2 has"):
            matrix @ operand if is_odd else D @ x
    with pytest.raises(ValueError, match=r"^this rank's X" if is_odd else r"rank 2 has refused it \(this rank's X"):
        D @ x[is_odd:]
    assert (D @ x).shape == (len(D.rows), 4)


def test_ranks_that_take_different_products_are_told_and_can_go_on(ranks, cut, folder, make_entries):
    ranks.run(3, differ, folder, cut(make_entries(30, 30, 90, seed=1).matrix(), 3, "other"))


def plan_badly(folder):
    ts.distributed.load(folder, width=-1 if dist.get_rank() == 1 else 4)


def test_a_rank_that_cannot_plan_fails_them_all(ranks, folder):
    assert ["width must be" in failure.message for failure in ranks.attempt(3, plan_badly, folder)] == [True] * 3


def overlap(folder):
    D, real = ts.distributed.load(folder), dist.batch_isend_irecv
    x = torch.ones(len(D.cols), 4)

    def interrupt(messages):
        with ThreadPoolExecutor() as pool:
            assert "two threads" in str(pool.submit(D.__matmul__, x).exception())
        return real(messages)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dist, "batch_isend_irecv", interrupt)
        D @ x
    with pytest.raises(RuntimeError, match="out of step"):
        D @ x


def test_two_threads_cannot_share_a_group(ranks, folder):
    ranks.run(3, overlap, folder)


def lose_rank_1(folder, how, moment):
    warm = ts.distributed.load(folder)
    x = torch.ones(len(warm.cols), 4)
    warm @ x  # Compiling would outlast the short timeout.
    dist.barrier()
    # The test would give up long before the hour, so a death must be noticed without any timeout.
    D = ts.distributed.load(folder, dist.new_group(timeout=timedelta(seconds=5 if how == signal.SIGSTOP else 3600)))
    dist.barrier()
    if dist.get_rank() == 1:
        setattr(dist, moment, lambda *_: os.kill(os.getpid(), how))
    D @ x


@pytest.mark.parametrize(
    ("how", "moment"),
    [(signal.SIGKILL, "all_gather"), (signal.SIGKILL, "batch_isend_irecv"), (signal.SIGSTOP, "batch_isend_irecv")],
)
def test_a_killed_or_hung_rank_fails_the_others_and_damages_nothing(ranks, folder, how, moment):
    before = {file: file.read_bytes() for file in folder.iterdir()}
    for rank, failure in zip((0, 2), ranks.attempt(3, lose_rank_1, folder, how, moment, lost=1), strict=True):
        assert failure.kind == "RuntimeError"
        assert failure.message.startswith(f"rank {rank} of 3 lost touch with")
    assert {file: file.read_bytes() for file in folder.iterdir()} == before


def test_loading_without_a_group_says_how_to_start_one(folder):
    with pytest.raises(ValueError, match="start with torchrun"):
        ts.distributed.load(folder)
