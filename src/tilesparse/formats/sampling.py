"""What walks and neighbour sampling read: compressed rows that nobody has checked, and the rules of a draw."""

from typing import NamedTuple

from tilesparse.formats.csr import Array

# A sampled node's key is its id plus `batch << BATCH_SHIFT`, so that disjoint subgraphs share no key.
BATCH_SHIFT = 32
NODE_MASK = (1 << BATCH_SHIFT) - 1
SHARE_BITS = 31

_KEY_STEP = 0x2545F4914F6CDD1D  # odd, and unrelated to the steps of the back ends' generators


class Graph(NamedTuple):
    """Compressed rows, which may be the caller's own arrays: a kernel checks each number that it reads from them.

    Only their lengths can be trusted. The fields are typed as NumPy arrays, which they are on the host.
    """

    indptr: Array
    indices: Array
    entry_ids: Array | None
    cols: int
    weights: Array | None = None  # in entry order
    entry_times: Array | None = None  # in entry order
    col_times: Array | None = None  # At most one kind of time is given.


class Fanout(NamedTuple):
    """How many entries to draw from a row: a fixed number, plus a share of its candidates, rounded up."""

    fixed: int
    share: int  # in units of 2 ** -SHARE_BITS
    replace: bool


EVERY_ENTRY = Fanout(0, 1 << SHARE_BITS, False)


class Deadlines(NamedTuple):
    """The latest time that each disjoint subgraph may see."""

    times: Array
    takes_last: bool  # whether only the latest entries of a row are candidates, as many as the fanout
    is_sorted: bool  # whether times rise within each row


class BadRowError(Exception):
    """A kernel found something wrong in a row of a `Graph`. The public function works out what."""

    def __init__(self, row: int, relation: int = 0) -> None:
        self.row, self.relation = row, relation


def key_at(key: int, step: int) -> int:
    """The random key for one of a call's draws. Kernels call it too."""
    return key + step * _KEY_STEP & 2**62 - 1
