"""A fuzzer's bytes as edits of a valid record, which can then be written with a checksum to match."""

import copy
import json
import warnings

import numpy as np

INTEGERS = [*range(-2, 10), 16, 32, 64, 127, 128, 255, 256, 8192, 65535, 65536, 2**31 - 1, 2**31, 2**32, 2**63 - 1]
TYPES = ["bool", "int8", "uint8", "int16", "int32", "uint32", "int64", "uint64", "float16", "float32", "float64"]
TYPES += ["complex64"]
WORDS = ["", "0", "1", "cpu", "hopper", "ascend", "portable", "auto", "rows", "tiles", "hybrid", "amb", "tf32", "i"]
WORDS += ["u", "U", "O", "bfloat16", "complex128", "object", "f4,,", "(9,)f4", "coo", "csr", "_N", "\x1b[2J", "\ud800"]
VALUES = [*INTEGERS, 10**400, *TYPES, *WORDS, None, True, False, 0.5, float("nan"), float("inf"), [], {}, [[]], [0, 0]]


class Choices:
    """Each byte makes one choice. Past the end, it is the first."""

    def __init__(self, data):
        self._left = list(reversed(data))

    def __bool__(self):
        return bool(self._left)

    def among(self, options):
        options = list(options)
        return options[(self._left.pop() if self._left else 0) % len(options)]


def seeds_for(records):
    """The inputs that choose each record, as it is and with an edit."""
    return [bytes([number, *edit]) for number in range(len(records)) for edit in ([], [1, number, 0, 1, 3])]


def edited(data, records, types=TYPES):
    """One of `records`, each a description and arrays, after the edits that `data` spells."""
    choose = Choices(data)
    description, arrays = copy.deepcopy(choose.among(records))
    for _ in range(8):
        if not choose:
            break
        if choose.among([True, False]) and description:
            _edit_tree(choose, description)
        elif arrays:
            name = choose.among(sorted(arrays))
            with warnings.catch_warnings(action="ignore"):
                array = _edit_array(choose, arrays.pop(name), arrays, types)
            arrays |= {} if array is None else {name: np.array(array, order="C")}
    return description, arrays


def _edit_tree(choose, tree):
    parent, key = choose.among(_places(tree))
    match choose.among(["set", "set", "set", "delete", "copy", "wrap"]):
        case "set":
            parent[key] = copy.deepcopy(choose.among(VALUES))
        case "delete":
            del parent[key]
        case "copy":
            other, at = choose.among(_places(tree))
            parent[key] = copy.deepcopy(other[at])
        case "wrap":
            parent[key] = [parent[key], copy.deepcopy(parent[key])]


def _places(tree):
    for key in tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ():
        yield tree, key
        yield from _places(tree[key])


def _edit_array(choose, array, others, types):
    flat, places = array.reshape(-1).copy(), range(min(array.size, 256) + 1)
    match choose.among(["set", "set", "swap", "cut", "repeat", "cast", "view", "shape", "borrow", "json", "delete"]):
        case "set":
            flat[choose.among(places) :][:1] = np.array(choose.among(INTEGERS)).astype(flat.dtype)
            return flat.reshape(array.shape)
        case "swap":
            return np.roll(flat, choose.among(places)).reshape(array.shape)
        case "cut":
            return flat[: choose.among(places)]
        case "repeat":
            return np.concatenate([flat, flat[-1:]])
        case "cast":
            return array.astype(choose.among(types)) if array.dtype.kind in "biufc" else array
        case "view":
            dtype = np.dtype(choose.among(types))
            return np.frombuffer(flat.tobytes(), dtype, flat.nbytes // dtype.itemsize)
        case "shape":
            shapes = [flat[None], flat[:, None], np.zeros((), flat.dtype), np.zeros((0, 2**31 - 1), flat.dtype)]
            return choose.among(shapes)
        case "borrow":
            return choose.among([array, *others.values()])
        case "json":
            values = [choose.among(VALUES) for _ in range(2)]
            return np.frombuffer(json.dumps(values[:1] * choose.among(range(16)) + values[1:]).encode(), np.uint8)
    return None
