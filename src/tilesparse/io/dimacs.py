"""DIMACS: `p sp` or `p max` above arcs `a u v w`, and `p edge` above edges `e u v`. PACE's `p tw` has no letters."""

import re

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.faults import check_size, quote
from tilesparse.io.text.entries import Collector
from tilesparse.io.text.lines import Block
from tilesparse.io.text.table import Kind, Table
from tilesparse.io.unpacking import Contents

_IS_DIRECTED = {"sp": True, "max": True} | dict.fromkeys(("edge", "edges", "col", "band", "tw"), False)


def find_problem(contents: Contents) -> Block | None:
    """The file's head from its problem line on, or None if the first row that is not a comment is no `p` line."""
    head = contents.text.head
    at = next((at for at, row in enumerate(head.rows) if row.lstrip()[:1] not in ("c", "C")), None)
    return head.after(at) if at is not None and re.match(r"(?i)\s*p\s+[a-z]+\s+\d+\s+\d", head.rows[at]) else None


def read(contents: Contents) -> SparseMatrix:
    """Read a DIMACS graph. Undirected edges are mirrored, unless the file lists both directions."""
    text, head, options = contents.text, find_problem(contents), contents.options
    if head is None:
        raise ValueError("line 1: a problem line such as 'p edge 5 6' or 'p sp 5 12' must come before the data")
    if (problem := head.rows[0].split()[1].lower()) not in _IS_DIRECTED:
        raise head.fault(0, f"the problem {quote(problem)} is not one of {', '.join(_IS_DIRECTED)}")
    nodes, edges = head.sizes(0, "nodes edges", skipped=2)
    check_size((nodes, nodes), edges, f"line {head.lines[0]}: the graph")
    text.rewrite(_without_letters)
    first = next((row for row, line in zip(*text.head[:2], strict=True) if line > head.lines[0]), "")
    span = range(1, nodes + 1) if options.one_based is not False else range(nodes)
    kinds: list[Kind] = [span, span, "number"] if _IS_DIRECTED[problem] or len(first.split()) == 3 else [span, span]
    collector = Collector(edges)
    for block, columns in Table(kinds, f"{len(kinds)} numbers after the letter").read(text, head.lines[0] + 1):
        collector.add(block.lines, *columns)
    listed = collector.take(is_weighted=len(kinds) == 3)
    both_ways = listed.mirrored(once=True) if options.symmetric or not _IS_DIRECTED[problem] else listed
    # Some files count each edge in both directions and list it in one, or the reverse.
    if collector.count != edges and (_IS_DIRECTED[problem] or len(both_ways.row) not in (edges, 2 * edges)):
        cause = "it was cut short, or this line is wrong"
        raise head.fault(0, f"this line promises {edges:,} edges, and the file has {collector.count:,}; {cause}")
    return (listed if options.symmetric is False else both_ways).matrix((nodes, nodes))


def _without_letters(text: str) -> str:
    """Strip the letter from arc and edge lines, and turn comment and node lines into `#` comments."""
    text = f"\n{text}".replace("\na ", "\n").replace("\ne ", "\n")
    if any(letter in text for letter in "acenACEN"):
        text = re.sub(r"(?i)\n[ \t]*+(?:c|n[ \t])", "\n# ", re.sub(r"(?i)\n[ \t]*+[ae][ \t]", "\n", text))
    return text[1:]
