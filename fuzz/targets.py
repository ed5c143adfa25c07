"""Each reader as a function of bytes. A target is made in a scratch folder, and raises only for a fault.

A checksum stops nearly every raw change, so a format that has one also has a target that writes a valid one.
"""

import io
import json
import math
import zipfile
from collections.abc import Callable, Sequence
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple
from unittest import mock

import numpy as np

import tilesparse as ts
from fuzz import dgl_files, seeds
from fuzz.edits import TYPES, edited, seeds_for
from fuzz.outcomes import check_graphs, check_matrix, check_part, opened
from tilesparse.distributed import loading
from tilesparse.io.text import table
from tilesparse.storage import array_file, collection, container, partition_folder
from tilesparse.storage.partition_folder import MANIFEST, PART, part_path
from tilesparse.storage.plan_file import PLAN


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: Sequence[bytes]
    words: Sequence[bytes] = ()


def _write(path, contents):
    path.unlink(missing_ok=True)  # ext4 sends a file to the disk at once if it is truncated and written again.
    path.write_bytes(contents)


def _load(path, contents, read=ts.load):
    _write(path, contents)
    check_matrix(opened(read, path))


def _sealed(kind, description, arrays):
    """What `Format.write` would write, without the wait for the disk, and its checksum."""
    metadata = kind.metadata(description, arrays)
    array_file.write_arrays(stream := io.BytesIO(), metadata, arrays)
    return stream.getvalue(), metadata["sha256"]


def _text(path, files, words, *option_sets):
    def run(data):
        for options in option_sets or [{}]:
            _load(path, data, partial(ts.load, **options))

    return Target(run, files, seeds.TEXT_WORDS + words)


def matrix_market(scratch):
    return _text(scratch / "a.mtx", seeds.MATRIX_MARKET, seeds.MATRIX_MARKET_WORDS)


def edge_list(scratch):
    guided = {"columns": (1, 0, 2), "header": True, "bipartite": True, "relabel": True}
    option_sets = {}, {"one_based": True, "symmetric": True}, {"relabel": True}, guided
    return _text(scratch / "a.txt", seeds.EDGE_LISTS, seeds.EDGE_WORDS, *option_sets)


def adjacency(scratch):
    option_sets = {"symmetric": True}, {"bipartite": True, "one_based": True}, {"relabel": True}
    return _text(scratch / "a.adjlist", seeds.ADJACENCY_LISTS, [], *option_sets)


def metis(scratch):
    return _text(scratch / "a.graph", seeds.METIS, [b"011", b"111", b"\n\n"], {}, {"one_based": False})


def dimacs(scratch):
    return _text(scratch / "a.gr", seeds.DIMACS, b"p c n a e sp max edge col tw".split(), {}, {"symmetric": True})


def smtx(scratch):
    return _text(scratch / "a.smtx", seeds.SMTX, [b", "])


def svmlight(scratch):
    return _text(scratch / "a.svm", seeds.SVMLIGHT, [b"qid:", b":"], {}, {"one_based": True})


def plain_rows(scratch):
    """The kernel for large files must give what the reader of small ones gives."""
    path = scratch / "a.txt"

    def run(data):
        _write(path, data)
        expected = opened(ts.load, path)
        with mock.patch.object(table, "KERNEL_CHARS", 0):
            found = opened(ts.load, path)
        assert (found is None) == (expected is None)
        if found is not None:
            np.testing.assert_array_equal([*found.coo(), found.values], [*expected.coo(), expected.values])

    return Target(run, seeds.PLAIN_ROWS, seeds.TEXT_WORDS)


def mat(scratch):
    return Target(partial(_load, scratch / "a.mat"), seeds.mat_files())


def compressed(scratch):
    return Target(partial(_load, scratch / "a.gz"), seeds.COMPRESSED)


def archive(scratch):
    def run(data):
        blocks = [data[start : start + 512] for start in range(0, len(data), 512)]
        for at, block in enumerate(blocks):
            if block[257:262] == b"ustar":
                blocks[at] = block[:148] + b"%06o\0 " % (sum(block[:148] + block[156:]) + 256) + block[156:]
        _load(scratch / "a.tar", b"".join(blocks))

    return Target(run, seeds.archives(), seeds.TAR_WORDS)


def npz(scratch):
    return Target(partial(_load, scratch / "a.npz"), seeds.npz_files(scratch), seeds.ZIP_WORDS)


def npz_members(scratch):
    def run(data):
        with zipfile.ZipFile(stream := io.BytesIO(), "w") as made:
            for name, _, contents in (member.partition(b"=") for member in data.split(b"\n--\n")):
                if (name := name.decode("ascii", "ignore").partition("\0")[0] + ".npy") not in made.namelist():
                    made.writestr(name, contents)
        _load(scratch / "a.npz", stream.getvalue())

    archives = [zipfile.ZipFile(io.BytesIO(file)) for file in seeds.npz_files(scratch)]
    joined = [
        b"\n--\n".join(name.removesuffix(".npy").encode() + b"=" + each.read(name) for name in each.namelist())
        for each in archives
    ]
    return Target(run, joined, [b"<U0", b"|S0", b">f8", b"<f16", b"|O", b"True", b"(0, 99999999999999999999)", b"-1"])


def npz_record(scratch):
    records = [({}, dict(np.load(io.BytesIO(file)))) for file in seeds.npz_files(scratch)]

    def run(data):
        np.savez(stream := io.BytesIO(), **edited(data, records, [*TYPES, "longdouble", ">i4", "S2", "U1"])[1])
        _load(scratch / "a.npz", stream.getvalue())

    return Target(run, seeds_for(records))


def csr_folder(scratch):
    arrays = {"crow_indices": [0, 2, 2, 3], "col_indices": [2, 0, 1], "values": np.float32([1, 2, 3])}
    records = [({}, {name: np.array(array) for name, array in arrays.items()})]

    def run(data):
        changed = edited(data, records)[1]
        for name in arrays:
            _write(scratch / f"a_csr_{name}.bin", changed.get(name, np.empty(0)).tobytes())
        check_matrix(opened(ts.load, scratch))

    return Target(run, seeds_for(records))


def plan(scratch):
    files = [path.read_bytes() for path in seeds.plans(scratch)]
    return Target(partial(_load, scratch / "a.plan", read=ts.load_plan), files, seeds.HEADER_WORDS)


def plan_record(scratch):
    records = seeds.plan_records(scratch)

    def run(data):
        _load(scratch / "a.plan", _sealed(PLAN, *edited(data, records))[0], ts.load_plan)

    return Target(run, seeds_for(records))


def _open_first_part(folder):
    """As `distributed.load` does on the first of two ranks, before it hears from the other."""
    if found := opened(lambda path: loading._open(path, SimpleNamespace(rank=0, size=2)), folder):
        check_part(found[3], found[0])


def _raw_file_of_partition(scratch, name):
    path = seeds.partition(scratch) / name

    def run(data):
        _write(path, data)
        _open_first_part(path.parent)

    return Target(run, [path.read_bytes()], seeds.HEADER_WORDS)


def part(scratch):
    return _raw_file_of_partition(scratch, part_path("", 0).name)


def manifest(scratch):
    return _raw_file_of_partition(scratch, MANIFEST)


def part_record(scratch):
    folder = seeds.partition(scratch)
    (description, arrays), _ = PART.read(part_path(folder, 0))
    listing = json.loads((folder / MANIFEST).read_text())
    del listing["sha256"]
    listing["parts"][0] = "this part"
    records = [({"part": description, "manifest": listing}, arrays)]

    def run(data):
        both, changed = edited(data, records)
        contents, checksum = _sealed(PART, both.get("part"), changed)
        _write(part_path(folder, 0), contents)
        listed = json.loads(json.dumps(both.get("manifest")).replace("this part", checksum))
        if isinstance(listed, dict):
            listed["sha256"] = partition_folder._checksum(listed)
        _write(folder / MANIFEST, json.dumps(listed).encode())
        _open_first_part(folder)

    return Target(run, seeds_for(records))


def _load_graphs(path, contents):
    import tilesparse.dgl as dgl

    _write(path, contents)
    check_graphs(opened(dgl.load_graphs, path, dgl.DGLError))


def graphs(scratch):
    files = [path.read_bytes() for path in (*seeds.graph_files(scratch), *seeds.VERSION_1_GRAPHS)]
    return Target(partial(_load_graphs, scratch / "a.graphs"), files, seeds.HEADER_WORDS)


def graphs_record(scratch):
    import tilesparse.dgl as dgl
    from tilesparse.dgl.files.graph_record import record_graph
    from tilesparse.dgl.files.saving import GRAPHS

    items = [record_graph(g, None) for g in seeds.graphs()]
    records = [(json.loads(json.dumps(fields)), dict(enumerate(arrays))) for fields, arrays in items]

    def frozen(tree):
        return tuple(map(frozen, tree)) if isinstance(tree, list) else None if isinstance(tree, dict) else tree

    def run(data):
        description, arrays = edited(data, records)
        item = frozen(description), [arrays[at] for at in sorted(arrays)]
        (scratch / "a.graphs").unlink(missing_ok=True)
        with mock.patch("os.fsync"):  # The wait for the disk would be most of the run.
            collection.write_collection(scratch / "a.graphs", GRAPHS, [((), []), item])
        check_graphs(opened(dgl.load_graphs, scratch / "a.graphs", dgl.DGLError))

    return Target(run, seeds_for(records))


def graphs_1_record(scratch):
    from tilesparse.dgl.files.saving import GRAPHS

    kind, records = GRAPHS._replace(version=1), []
    for path in seeds.VERSION_1_GRAPHS:
        with kind.opening(path) as (stream, header):
            arrays = {}
            for key, entry in header.entries.items():
                dtype = array_file.TYPES.get(entry.type_name) or np.dtype(f"u{entry.nbytes // math.prod(entry.shape)}")
                arrays[key] = array_file.read_array(stream, entry, dtype)
        records.append((json.loads(header.metadata["description"]), arrays))

    def run(data):
        description, arrays = edited(data, records)
        metadata, names = kind.metadata(description, {}), {key: f"torch.{each.dtype}" for key, each in arrays.items()}
        metadata["sha256"] = container.digest(metadata["description"], arrays, names)
        array_file.write_arrays(stream := io.BytesIO(), metadata, arrays)
        _load_graphs(scratch / "a.graphs", stream.getvalue())

    return Target(run, seeds_for(records))


def dgl_graphs(scratch):
    """The header's padding is left out of the input, so that every change is to a byte that counts."""

    def run(data):
        _load_graphs(scratch / "a.bin", dgl_files.padded(data))

    return Target(run, [dgl_files.unpadded(file) for file in dgl_files.seed_files()], dgl_files.WORDS)


def dgl_graph_record(scratch):
    """One graph, in a file whose index is right whatever the graph's length is. The first byte picks the version."""

    def run(data):
        version = 1 if data[:1] == b"\1" else 2
        _load_graphs(scratch / "a.bin", dgl_files.graphs_file([data[1:]], {}, version))

    return Target(run, [bytes([version]) + record for version, record in dgl_files.seed_records()], dgl_files.WORDS)


_OF_TEXTS = [matrix_market, edge_list, adjacency, metis, dimacs, smtx, svmlight, plain_rows]
_OF_BINARIES = [compressed, archive, npz, npz_members, npz_record, mat, csr_folder, dgl_graphs, dgl_graph_record]
_OF_OUR_FILES = [plan, plan_record, part, manifest, part_record, graphs, graphs_record, graphs_1_record]
TARGETS = {target.__name__: target for target in _OF_TEXTS + _OF_BINARIES + _OF_OUR_FILES}
