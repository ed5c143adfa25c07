"""The smallest case of each kind of fault that fuzzing or reading has found, and files that claim a huge size."""

import io
import json
import os
import tarfile
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import tilesparse as ts
from tilesparse.storage.collection import write_collection
from tilesparse.storage.container import Format, digest
from tilesparse.storage.plan_file import read_plan_file, write_plan_file


def tar_header(kind, size, name="a/a.mtx", changes=()):
    member = tarfile.TarInfo(name)
    member.type, member.size = kind, size
    block = bytearray(member.tobuf(tarfile.GNU_FORMAT))
    for at, byte in changes:
        block[at] = byte
    block[148:156] = b"%06o\0 " % (sum(block[:148] + block[156:]) + 256)
    return bytes(block)


def npy(descr, shape, data=b""):
    header = {"descr": descr, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream := io.BytesIO(), header)
    return stream.getvalue() + data


def npz(method=zipfile.ZIP_STORED, **changes):
    arrays = {"format": "coo", "shape": [1, 1], "data": [1.0], "row": [0], "col": [0]} | changes
    with zipfile.ZipFile(stream := io.BytesIO(), "w", method) as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                member.write(array) if isinstance(array, bytes) else np.save(member, array)
    return stream.getvalue()


def lzma_npz(at, damage):
    """With damage so far into its first member's packed bytes."""
    whole = npz(zipfile.ZIP_LZMA)
    at += whole.index(b"format.npy") + len("format.npy")
    return whole[:at] + damage + whole[at + len(damage) :]


def container(dtype="U8", size=1, kind="plan", version="1"):
    """Up to the first byte of its one array."""
    array = {"dtype": dtype, "shape": [size], "data_offsets": [0, size]}
    header = json.dumps({"__metadata__": {"format": f"tilesparse-{kind}", "version": version}, "a": array}).encode()
    return len(header).to_bytes(8, "little") + header + b"\0"


def plan_with(path, names=None, **changes):
    """A plan under a valid checksum."""
    ts.plan(ts.from_coo([0, 1], [1, 0], np.ones(2, np.float32))).save(path)
    description, arrays = read_plan_file(path)
    arrays |= {} if names is None else {"names": np.frombuffer(json.dumps(names).encode(), np.uint8)}
    write_plan_file(path, description | changes, arrays)
    return path


def assert_refused(read, path, cause, refusal=ValueError):
    with pytest.raises(refusal, match=cause) as caught:
        read(path)
    message = str(caught.value)
    assert (str(path) in message, message.isprintable(), len(message) < 1000) == (True, True, True)


MATRICES = {
    "a header past any index": (tar_header(b"L", 2**70), "archive is damaged"),
    "a chain of headers": ((tar_header(b"L", 1) + b"a" * 512) * 1000, "archive is damaged"),
    "a map of holes cut short": (tar_header(b"S", 0, changes=[(482, 1)]), "archive is damaged"),
    "a member that leads back": (tar_header(b"5", 0) + tar_header(b"0", -512, "b"), "negative size|no Matrix Market"),
    "labels of floats": (npz(node_labels=[1.0]), "labels must be strings or integers"),
    "labels past Unicode": (npz(node_labels=npy("<U1", (1,), b"\xff" * 4)), "damaged"),
    "labels that take no room": (npz(shape=[10**6] * 2, node_labels=npy("<U0", (10**6,))), "claims the shape"),
    "extended precision": (npz(data=np.ones(1, np.longdouble)), "at most double precision"),
    "no rows of endless length": (npz(coords=npy("<i8", (0, 10**30))), "damaged"),
    "a header that nests deeply": (
        npz(data=b"\x93NUMPY\1\0\0\x20" + b"-" * 8191 + b"1"),
        "damaged|false size",
    ),
    "damaged LZMA": (lzma_npz(12, b"\xff" * 8), "damaged"),
    "a long name in zipfile's complaint": (npz().replace(b"\n\0\0\0format", b"\xff\4\0\0format", 1), "damaged"),
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_is_refused_by_name(tmp_path, name):
    (tmp_path / "file").write_bytes(MATRICES[name][0])
    assert_refused(ts.load, tmp_path / "file", MATRICES[name][1])


@pytest.mark.parametrize("changes", [{"dtype": "F8_E4M3"}, {"dtype": "\x1b[2J"}, {"version": "9" * 3000}])
def test_a_header_of_a_plan_is_refused_by_name(tmp_path, changes):
    (tmp_path / "file").write_bytes(container(**changes))
    assert_refused(ts.load_plan, tmp_path / "file", "damaged|version")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"value_type": "f4,,"}, "value_type must be a numeric type"),
        ({"options": {"\x1b[2J" * 200: 1}}, "unexpected keyword"),
        ({"names": [None, None], "name_type": "U"}, "names must be a list of strings"),
    ],
)
def test_a_record_of_a_plan_is_refused_by_name(tmp_path, changes, cause):
    assert_refused(ts.load_plan, plan_with(tmp_path / "file", **changes), cause)


def test_graphs_of_version_1_are_refused_by_name(tmp_path):
    dgl = pytest.importorskip("tilesparse.dgl", exc_type=ImportError)
    graph = {"nodes": [["_N", 1, {}]], "edges": [[["_N", "_E", "_N"], "0", "0", {}]], "source_types": None}
    whole, formless = (json.dumps({"graphs": [graph | {"formats": each}], "labels": {}}) for each in (["coo"], None))
    for text, node, cause in [(whole, -1, "not be negative"), (formless, 0, "None"), ("[" * 10**5, 0, "recursion")]:
        arrays = {"0": np.array([node])}
        metadata = {"format": "tilesparse-graphs", "version": "1", "description": text}
        metadata["sha256"] = digest(text, arrays, {"0": "torch.int64"})
        safetensors.numpy.save_file(arrays, tmp_path / "file", metadata)
        assert_refused(dgl.load_graphs, tmp_path / "file", cause, dgl.DGLError)
    (tmp_path / "file").write_bytes(container("\x1b[2J", kind="graphs"))
    assert_refused(dgl.load_graphs, tmp_path / "file", "cannot load", dgl.DGLError)


def graphs_with(path, features=(), arrays=(), edges=(("_N", "_E", "_N"),), nodes=(2,), src=(0,), dst=(1,)):
    """A graph, with features of its nodes, under valid checksums."""
    description = (("_N",), edges, None), (("coo",), ("coo",)), (False, False), (features, *[()] * len(edges))
    item = description, [*map(np.array, (nodes, *(src, dst) * len(edges), *arrays))]
    write_collection(path, Format("graphs", 2), [((), []), item])
    return path


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"dst": [2]}, "below 2, got 2"),
        ({"src": [-1]}, "not be negative"),
        ({"src": [0, 0]}, "equally long"),
        ({"src": [0.0], "dst": [0.0]}, "all of int32 or all of int64"),
        ({"src": np.int32([0])}, "all of int32 or all of int64"),
        ({"nodes": [2**31]}, "number of nodes"),
        ({"nodes": [2.5]}, "number of nodes"),
        ({"edges": ()}, "needs a type of edge"),
        ({"edges": (("_N", "_E", "_N"),) * 2}, "one type twice"),
        ({"edges": (("_N", "_E", "other"),)}, "other"),
        ({"features": (("x", "int64"),), "arrays": [[1]]}, "must have 2 rows"),
        ({"features": (("x", "int64"),)}, "does not hold a valid"),
        ({"features": (("x", "float64"),), "arrays": [[1, 2]]}, "cannot be stored as"),
        ({"features": (("x", "qint8"),), "arrays": [np.int8([1, 2])]}, "qint8"),
        ({"features": (("x", ("coo", *["int64"] * 3)),), "arrays": [[2], [[7]], [1]]}, "index"),
        ({"features": (("x", ("csr", *["int64"] * 4)),), "arrays": [[2, 2], [0, 1, 9], [0], [1]]}, "nnz"),
        ({"features": (("x", ("jagged", "int64", "int64")),), "arrays": [[1], [0, 1, 9]]}, "within its values"),
    ],
)
@pytest.mark.filterwarnings("ignore:Sparse")
def test_a_record_of_a_graph_is_refused_by_name(tmp_path, changes, cause):
    dgl = pytest.importorskip("tilesparse.dgl", exc_type=ImportError)
    assert dgl.load_graphs(graphs_with(tmp_path / "file"))[0][0].num_edges() == 1
    assert_refused(dgl.load_graphs, graphs_with(tmp_path / "file", **changes), cause, dgl.DGLError)


def test_graphs_that_claim_a_huge_size_are_refused_by_name(tmp_path):
    dgl = pytest.importorskip("tilesparse.dgl", exc_type=ImportError)
    whole = (path := graphs_with(tmp_path / "file", src=[0] * 77, dst=[1] * 77)).read_bytes()
    path.write_bytes(whole.replace((77).to_bytes(8, "little"), (2**50).to_bytes(8, "little")))
    assert_refused(dgl.load_graphs, path, "claim more bytes than it has", dgl.DGLError)
    honest, false = (Format("graphs", 2).metadata({"items": count}, {}) for count in (2, 10**15))
    header = (
        whole[:512].replace(honest["sha256"].encode(), false["sha256"].encode()).replace(b": 2}", b": %d}" % 10**15)
    )
    path.write_bytes(header[:512] + whole[512:])
    assert_refused(dgl.load_graphs, path, "claims 1000000000000000 items", dgl.DGLError)
    path.write_bytes(container(size=2**50, kind="graphs"))
    assert_refused(dgl.load_graphs, path, "cut short", dgl.DGLError)


def test_in_2_gib_a_small_file_that_claims_more_is_refused_before_any_is_taken(tmp_path, fresh_python):
    banner, huge = b"%%MatrixMarket matrix coordinate real general\n", 3 << 30
    claims = {
        "rows.mtx": banner + b"400000000 1 1\n1 1 1\n",
        "entries.mtx": banner + b"9 9 400000000\n1 1 1\n",
        "dense.mtx": banner.replace(b"coordinate", b"array") + b"20000 20000\n1\n",
        "id.txt": b"0 400000000\n",
        "header.tar": tar_header(b"x", huge),
        "shape.npz": npz(shape=[400_000_000, 1]),
        "array.npz": npz(data=npy("<f8", (huge,))),
        "dictionary.npz": lzma_npz(5, b"\xff" * 4),
        "holes.plan": container(size=huge),
    }
    for name, contents in claims.items():
        (tmp_path / name).write_bytes(contents)
    (folder := tmp_path / "folder").mkdir()
    for name in ("crow_indices", "col_indices", "values"):
        (folder / f"a_csr_{name}.bin").touch()
    os.truncate(folder / "a_csr_crow_indices.bin", huge)
    os.truncate(tmp_path / "holes.plan", len(claims["holes.plan"]) - 1 + huge)
    plan_with(tmp_path / "columns.plan", shape=[2, 2**31 - 1], window_rows=9)
    printed = fresh_python(f"""
        import os, pathlib, resource
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Each of its threads takes address space.
        import tilesparse as ts
        for path in pathlib.Path({str(tmp_path)!r}).iterdir():
            try:
                ts.load_plan(path) if path.suffix == ".plan" else ts.load(path)
            except ValueError as error:
                print(path.name, str(path) in str(error) and ("cannot fit" in str(error) or "claims" in str(error)))
        print(pathlib.Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])
    """)
    *refusals, peak_kib = printed.splitlines()
    assert sorted(refusals) == sorted(f"{path.name} True" for path in tmp_path.iterdir())
    assert int(peak_kib) < 512 << 10
