"""The kernels that operators may call: a protocol for each family.

A back end is one class that derives from `Backend` and from these protocols, so mypy checks each of its kernels
against the signature here. It defines those that it has. `Executor` takes the rest from the portable back end, which
has them all. Kernels validate nothing, and are called with at least one entry unless they say otherwise.
"""

from typing import Any, Literal, Protocol, TypeVar, get_args

from tilesparse.formats.clouds import Clouds, Neighbourhood
from tilesparse.formats.csr import Array, Band, Compressed, Csr
from tilesparse.formats.row_schedule import OrderedRows
from tilesparse.formats.sampling import Deadlines, Fanout, Graph
from tilesparse.formats.scoring import Gate, Scoring
from tilesparse.frameworks.adapter import Framework

BinaryOp = Literal["add", "sub", "mul", "div"]
Reduction = Literal["sum", "mean", "max", "min"]
BINARY_OPS, REDUCTIONS = get_args(BinaryOp), get_args(Reduction)
Fold = Reduction | Literal["mul"]  # Groups have products too.
Axis = Literal["col", "entry"]  # what an operand has a row for

T = TypeVar("T")  # the back end's dense array
Rows = TypeVar("Rows")  # its row schedule
RowsIn = TypeVar("RowsIn", contravariant=True)
Layout = TypeVar("Layout", contravariant=True)  # what the planner makes for it
Values = TypeVar("Values")  # a matrix's values as it stores them


class Backend:
    """The kernels for one framework's arrays on one device."""

    def __init__(self, framework: Framework, device: str) -> None:
        self.framework, self.device = framework, device


class PreparedMatrix(Protocol[T, Values]):
    """A sparse structure in a back end's own format, on its device."""

    def arrange(self, values: T, element: str) -> Values:
        """Values in entry order, as `multiply` takes them with a dense operand of the type `element`."""

    def accepts(self, x: T, tf32: bool) -> bool:
        """Whether this format gives the right product with `x`. That of an unplanned matrix always does."""

    def multiply(self, values: Values, x: T, tf32: bool) -> T:
        """The product with a 2-D `x`, in its type or in the type that sums it."""


class SpgemmPasses(Protocol[T]):
    """The passes of one sparse product. Values are in the order of the compressed rows."""

    most: int  # an upper bound on the result's entries

    def count(self) -> T:
        """The result's row pointers."""

    def fill(self, indptr: T, nnz: int, *, sort: bool) -> T:
        """The result's columns. It is called once, after `count`."""

    def multiply(self, result: Csr, a: T, b: T) -> T:
        """The result's values."""

    def left_gradient(self, result: Csr, c: T, b: T) -> T:
        """The gradient of the left operand's values, where `c` is that of the result's."""


class ProductKernels(Protocol[T, Layout]):
    """Sparse times dense, and sparse times sparse."""

    def prepare(self, given: Compressed, layout: Layout | None, positions: Array | None) -> PreparedMatrix[T, Any]:
        """A matrix in a plan's `layout` or else unplanned. It is on the host, or for `triton` perhaps on the device.

        `positions` says where in the compressed rows each of the layout's values is.
        """

    def spgemm(self, left: Csr, right: Csr, cache: dict[str, Any], is_partial: bool) -> SpgemmPasses[T]:
        """The passes for two structures. `cache` lasts as long as `right`, for what follows from that alone.

        With `is_partial`, the numeric passes take a result that has only some of the product's entries.
        """


class MessageKernels(Protocol[T, Rows]):
    """Operators with a message or a number for each entry. Arrays of `nnz` rows are in entry order."""

    def row_schedule(self, rows: OrderedRows) -> Rows:
        """Rows from the same place as `prepare`'s, as the other kernels of this family take them."""

    def aggregate(
        self, schedule: Rows, x: T | None, e: T | None, op: BinaryOp, reduce: Fold, with_argmax: bool
    ) -> tuple[T, ...]:
        """Each row's reduction of `op(x[j], e[k])`, for `x` of (cols, heads, depth) and `e` of (nnz, heads).

        `with_argmax` adds a second result: the entry that gave each maximum or minimum, or -1 in an empty row.
        """

    def row_counts(self, schedule: Rows, like: T) -> T:
        """The number of entries in each row, in the type of `like`."""

    def mean_divisors(self, schedule: Rows, like: T) -> T:
        """The same with 1 for an empty row. It must not be written to."""

    def gather_argmax(self, schedule: Rows, array: T, argmax: T, axis: Axis) -> T:
        """For each number of `argmax`, the one that its entry read from `array`, or 0 in an empty row."""

    def scatter_argmax(self, schedule: Rows, array: T, argmax: T, axis: Axis) -> T:
        """The transpose of `gather_argmax`: each number is added where that would have read it."""

    def scatters_by_transpose(self) -> bool:
        """Whether `scatter_argmax` to the columns takes the schedule of the transposed matrix."""

    def edge_dot(self, schedule: Rows, x: T, y: T) -> T:
        """`x[i] . y[j]` in each head, for operands of (n, heads, depth), in the type that sums them."""

    def edge_combine(self, schedule: Rows, x: T, y: T | None, op: BinaryOp) -> T:
        """`op(x[i], y[j])` for 2-D operands, or without `y` just `x[i]`."""

    def gatv2_scores(self, schedule: Rows, x: T, y: T, weight: T, slope: float) -> T:
        """`weight . leaky_relu(x[i] + y[j])` in each head, for `x` and `y` of (n, heads, depth)."""

    def gated_sum(self, schedule: Rows, x: T, y: T, terms: T, axis: Axis, gate: Gate) -> T:
        """Each row's sum of `gate(x[i] + y[j])` times `terms`, which are shaped like `y` or are (nnz, heads)."""

    def edge_softmax(self, schedule: Rows, scores: T) -> T:
        """The softmax among each row's entries, for each column of (nnz, width) scores."""

    def segment_mm(self, schedule: Rows, x: T, w: T) -> T:
        """`x[k] @ w[i]` for each entry `k` of row `i`, with `x` of (nnz, inner) and `w` of (rows, inner, width).

        Here and in `segment_outer`, every array may have an axis of heads after its first.
        """

    def segment_outer(self, schedule: Rows, x: T, g: T) -> T:
        """For each row, the sum over its entries `k` of the outer product of `x[k]` and `g[k]`."""

    def add_sample(self, first: T, second: T) -> T:
        """The sum of two vectors of one length and type."""


class OuterKernels(Protocol[T, RowsIn]):
    """Sums in which all heads share one vector of each column. Without these, it is copied for each head."""

    def outer_sum(self, schedule: RowsIn, x: T, e: T) -> T:
        """Each row's sum of the outer products of `e[k]` and `x[j]`, which are vectors of heads and of depth."""

    def sum_of_heads(self, schedule: RowsIn, y: T, e: T) -> T:
        """Each row's sum of `e[k] @ y[j]`, for `y` of (cols, heads, depth)."""

    def shared_dot(self, schedule: RowsIn, y: T, x: T) -> T:
        """`y[i] @ x[j]` as (nnz, heads), for `y` of (rows, heads, depth)."""


class UnsortedKernels(Protocol[T, RowsIn]):
    """Groups of an array's rows, straight from each row's group. Without these, the rows are sorted into a schedule."""

    def scatters_directly(self, count: int, size: int, row_bytes: int) -> bool:
        """Whether `scatter` is the quicker way to reduce so many rows to `size` groups."""

    def scatter(self, index: RowsIn, values: T, size: int, reduce: Fold, with_argmax: bool) -> tuple[T, ...]:
        """As `aggregate` of (nnz, width) values alone."""

    def scatter_winners(self, array: T, argmax: T, count: int) -> T:
        """As `scatter_argmax` to `count` entries."""

    def gather(self, index: RowsIn, values: T) -> T:
        """The rows of a 2-D array that the index names."""


class AttentionKernels(Protocol[T, RowsIn]):
    """Fused attention, which stores nothing for each entry. Without it, attention is made of `MessageKernels`."""

    def fuses(self, key_depth: int, depth: int, element: str) -> bool:
        """Whether the kernels take heads of these sizes and of this type."""

    def attention(
        self, schedule: RowsIn, query: T, key: T, value: T, bias: T | None, seed: T | None, scoring: Scoring
    ) -> tuple[T, T]:
        """The output, and the softmax's maxima and denominators as (rows, 2, heads)."""

    def attention_backward(
        self,
        schedule: RowsIn,
        transposed: RowsIn,
        query: T,
        key: T,
        value: T,
        bias: T | None,
        seed: T | None,
        output: T,
        stats: T,
        gradient: T,
        scoring: Scoring,
    ) -> tuple[T, ...]:
        """The gradients of the query, the key, the value, and the bias if there is one."""


class NodeSet(Protocol[T]):
    """The sampled nodes of one type, which are a graph's columns. `nodes` are the keys of one or more of its rows.

    A result is None if it has no entries. Otherwise it is of (3, entries): the index of each one's row in `nodes`, that
    of its column in `keys`, and its id. A fault in the graph raises `BadRowError`.
    """

    @property
    def keys(self) -> T:
        """The nodes' keys, in the order found."""

    def draw(
        self, graph: Graph, deadlines: Deadlines | None, nodes: T, offset: int, fanout: Fanout, key: int
    ) -> T | None:
        """Draw entries from the rows, which are numbered from `offset`, and add the columns that are new."""

    def induce(self, graph: Graph, deadlines: Deadlines | None, nodes: T) -> T | None:
        """The entries of the rows that could be drawn and whose columns are in the set."""


class StructureKernels(Protocol[T]):
    """Operators on indices alone. Ids that come in are int64, and any array may be empty."""

    def compress(self, row: T, col: T, rows: int, cols: int) -> Compressed:
        """Coordinates as compressed rows. Within a row, entries keep their order."""

    def expand_rows(self, csr: Csr) -> T:
        """Each position's row."""

    def sort_columns(self, given: Compressed) -> Compressed:
        """Each row sorted by column, and then by entry id."""

    def row_lengths(self, given: Compressed, rows: T) -> T:
        """The number of entries in each of some rows."""

    def take_rows(self, given: Compressed, rows: T, cols: T | None = None) -> Compressed:
        """Those rows in that order, with the entry ids that they had. Distinct `cols` keep and renumber columns."""

    def is_canonical(self, csr: Csr) -> bool:
        """Whether each row's columns rise, so that they are sorted and distinct."""

    def filter_entries(self, given: Compressed, kept: T | Band) -> Compressed:
        """The entries in a band, or those whose flags are set, by entry id. They keep their order and their ids."""

    def merge_rows(self, left: Compressed, right: Compressed, both: bool) -> tuple[Csr, T, T]:
        """The cells that either of two canonical structures has, or `both`, and each one's entry id plus 1, or 0."""

    def first_fault(self, ids: T, bound: int, distinct: bool) -> int | None:
        """Where the first id is out of range, or else where one that must be `distinct` first comes again."""

    def locate(self, csr: Csr, positions: T, likely: T) -> tuple[T, T]:
        """Each position's row and column. The `likely` rows are tried first."""

    def find_entries(self, by_column: Compressed, rows: T, cols: T) -> T:
        """The first entry at each pair of a row and a column, or -1."""

    def to_block(self, row: T, col: T, rows: T, bound: int) -> tuple[T, T, T, int]:
        """Coordinates renumbered by distinct `rows`, the new columns' ids, and the first entry in another row or -1."""

    def draw_evenly(self, starts: T, lengths: T, count: int, replace: bool, key: int) -> tuple[T, T]:
        """Pointers, and `count` random positions from each range."""

    def draw_by_weight(self, candidates: T, weights: T, count: int, replace: bool, key: int) -> tuple[T, T]:
        """The same in proportion to positive, finite weights. `candidates` points to each group's."""

    def topk(self, candidates: T, weights: T, count: int, largest: bool) -> tuple[T, T]:
        """Pointers, and the positions of each group's best weights, best first."""

    def bfs(self, given: Compressed, sources: T) -> tuple[T, T, list[int]]:
        """The nodes in the order found, the entry that led to each after the sources, and where each level ends."""

    def random_walk(
        self,
        graphs: tuple[Graph, ...],
        cycle: tuple[int, ...],
        by_column: Compressed | None,
        start: T,
        length: int,
        logs: tuple[float, ...] | None,
        key: int,
    ) -> tuple[T, T]:
        """The nodes and entries of at least one walk of at least one step. A fault in the graph raises `BadRowError`.

        Step `k` is in `graphs[cycle[k % len(cycle)]]`. With only one graph, `logs` may be those of node2vec's factors,
        and `by_column` may give its rows sorted, to search them.
        """

    def node_set(self, keys: T, bound: int) -> NodeSet[T]:
        """The start of a sample of neighbours. Every key that it will meet is below `bound`."""

    def match(self, given: Compressed, weights: T | None, order: T) -> T:
        """Each node's cluster, by greedy matching in that order. There are entries, with weights in entry order."""


class GeometryKernels(Protocol[T]):
    """Operators on at least one point of (n, dims). An `Array` is on the host, whatever the back end."""

    def bounds(self, points: T) -> tuple[Array, Array]:
        """The lowest and the highest coordinate on each axis. With a NaN, one of those is not finite."""

    def search(self, points: Clouds[T], queries: Clouds[T], wanted: Neighbourhood) -> tuple[T, T]:
        """Pointers, and each query's neighbours as int32, by distance and then by id."""

    def farthest_points(self, given: Clouds[T], starts: Array, places: Array) -> T:
        """Distinct ids, of which cloud `c` has those from `places[c]` to `places[c + 1]`, first `starts[c]`."""

    def grid_cells(self, points: T, start: Array, size: Array, shape: Array) -> T:
        """The nearest cell to each point in a grid of `shape` cells, numbered with the first axis fastest."""
