"""A writer of DGL's own format, for seeds and tests. docs/saved-graphs.md describes it."""

import itertools
import struct

import numpy as np

_GRAPHS, _TENSORS, _ARRAY = 0xDD2E4FF046B4A13F, 0xDD5A9FBE3FA2443F, 0xDD5E40F096B4A13F
_GRAPH, _TYPES, _RELATION = 0xDD589FBE35224ABF, 0xDD3C5FFE20046ABF, 0xDD2E60F0F6B4A127
_COO, _CSR = 0xDD61FFD305DFF127, 0xDD6CD31205DFF127
_HEADER_BYTES, _USED_HEADER_BYTES = 4096, 32
_FORMATS = ("coo", "csr", "csc")


def numbers(*values):
    return struct.pack(f"<{len(values)}Q", *values)


WORDS = [numbers(each) for each in (0, 1, 2, 2**31 - 1, 2**31, 2**32 + 7, 2**62, 2**63, 2**64 - 1, _COO, _CSR, _ARRAY)]


def _list(items):
    return numbers(len(items)) + b"".join(items)


def _text(text):
    return numbers(len(text.encode())) + text.encode()


def _array(values):
    values = np.asarray(values)
    kind = {"i": 0, "u": 1, "f": 2, "c": 5}[values.dtype.kind]
    head = numbers(_ARRAY, 0) + struct.pack("<iiiBBH", 1, 0, values.ndim, kind, 8 * values.itemsize, 1)
    return head + numbers(*values.shape, values.nbytes) + values.tobytes()


def _named(arrays):
    return _list([_text(name) + _array(values) for name, values in arrays.items()])


def _compressed(count, rows, cols):
    """Pointers, columns and ids."""
    order = np.argsort(rows, kind="stable")
    pointers = np.searchsorted(rows[order], np.arange(count + 1))
    return b"".join(_array(each.astype(rows.dtype)) for each in (pointers, cols[order], order))


def _matrix(form, shape, rows, cols):
    if form == "coo":
        return numbers(_COO, shape[1], shape[0]) + _array(rows) + _array(cols) + _array(rows[:0]) + b"\0\0"
    if form == "csc":
        shape, rows, cols = shape[::-1], cols, rows
    return numbers(_CSR, shape[1], shape[0]) + _compressed(shape[0], rows, cols) + b"\0"


def _type_graph(count, ends):
    return numbers(_TYPES) + _matrix("csr", (count, count), *np.array(ends, np.int64).T)


def _features(data):
    return _named({name: feature.numpy() for name, feature in data.items()})


def graph_record(g, version=2, formats=("coo",)):
    """Version 1 has graphs of one type, as compressed columns."""
    if version == 1:
        src, dst = (each.numpy() for each in g.edges())
        return _compressed(g.num_nodes(), dst, src) + _features(g.ndata) + _features(g.edata)
    counts, relations = [g.num_nodes(ntype) for ntype in g.ntypes], []
    ends = [(g.get_ntype_id(u), g.get_ntype_id(v)) for u, _, v in g.canonical_etypes]
    for etype, (u, v) in zip(g.canonical_etypes, ends, strict=True):
        own_types = _type_graph(1, [(0, 0)]) if u == v else _type_graph(2, [(0, 1)])
        src, dst = (each.numpy() for each in g.edges(etype=etype))
        copies = [own_types + _matrix(form, (counts[u], counts[v]), src, dst) for form in _FORMATS if form in formats]
        stored = sum(1 << _FORMATS.index(form) for form in formats)
        relations.append(numbers(_RELATION, 2**32 + stored, 2**32 + 7) + b"".join(copies))
    parts = [
        relations,
        [numbers(count) for count in counts],
        [_features(g.nodes[ntype].data) for ntype in g.ntypes],
        [_features(g.edges[etype].data) for etype in g.canonical_etypes],
        [_text(name) for name in g.ntypes],
        [_text(name) for name in g.etypes],
    ]
    return numbers(_GRAPH) + _type_graph(len(counts), ends) + b"".join(map(_list, parts))


def graphs_file(records, labels, version=2):
    """Version 1 also lists each graph's numbers of nodes and edges. No reader of graphs needs them, and they are 0."""
    count, named = len(records), _named(labels)
    first = _HEADER_BYTES + len(named) + (8 if version == 2 else 8 * (4 + 3 * count))
    index = numbers(count, *list(itertools.accumulate(map(len, records), initial=first))[:-1])
    header = numbers(_GRAPHS, version, version, count).ljust(_HEADER_BYTES, b"\0")
    if version == 1:
        return header + numbers(count) + index + 2 * numbers(count, *[0] * count) + named + b"".join(records)
    return header + numbers(first) + named + b"".join(records) + numbers(len(index)) + index + numbers(len(index))


def tensors_file(arrays):
    return numbers(_TENSORS, len(arrays)) + _named(arrays)


def unpadded(file):
    return file[:_USED_HEADER_BYTES] + file[_HEADER_BYTES:] if file.startswith(numbers(_GRAPHS)) else file


def padded(data):
    padding = bytes(_HEADER_BYTES - _USED_HEADER_BYTES) if data.startswith(numbers(_GRAPHS)) else b""
    return data[:_USED_HEADER_BYTES] + padding + data[_USED_HEADER_BYTES:]


def seed_records():
    """Pairs of a version and a graph in it."""
    from fuzz.seeds import graphs

    plain, typed = graphs()[:2]
    choices = [(plain, ["coo"]), (plain.int(), _FORMATS), (typed, ["csr"]), (typed.int(), ["csc"])]
    return [(1, graph_record(plain, 1)), *((2, graph_record(g, 2, formats)) for g, formats in choices)]


def seed_files():
    labels = {"y": np.arange(2), "z": np.ones((1, 2), np.float16)}
    files = [graphs_file([record, record], labels, version) for version, record in seed_records()[:2]]
    return [*files, graphs_file([], {}), tensors_file(labels)]
