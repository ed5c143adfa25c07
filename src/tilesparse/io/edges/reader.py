"""Reading an edge list. `u v` is entry `(u, v)`."""

import re
from dataclasses import replace

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.edges import ambiguities
from tilesparse.io.edges.columns import RAGGED_ADVICE, find_columns
from tilesparse.io.edges.declarations import Attributes, Declared
from tilesparse.io.edges.layout import EdgeLayout
from tilesparse.io.text.nodes import Nodes
from tilesparse.io.text.table import Kind, Table, is_number
from tilesparse.io.unpacking import Contents

_DOUBLE_COLONS = re.compile(r"([^\s,;:]++::[^\s,;]++|\d++::\d++::.*) *$")  # Names such as `std::map` have them too.


def has_marks(contents: Contents) -> bool:
    return bool(Declared(contents.text.head).structure) or Attributes.are_in(contents.text.head)


def read(contents: Contents) -> SparseMatrix:
    """Read an edge list. The caller's options override what the file declares, and an ambiguous file is refused."""
    text, options, declared, attributes = contents.text, contents.options, Declared(contents.text.head), None
    if has_colons := "::" in text.head_with("edges").rows[-1] and any(map(_DOUBLE_COLONS.match, text.head.rows)):
        text.rewrite(lambda lines: lines.replace("::", "\t"))
    if Attributes.are_in(text.head):
        given = options.columns or (0, 1, "weight")
        text.rewrite(attributes := Attributes(next((key for key in given[2:] if isinstance(key, str)), "weight")))
        options = replace(options, header=False, columns=(*given[:2], 2)[: len(given)])
    layout = EdgeLayout(text.head, replace(options, header=None) if declared.structure else options)
    options = declared.complete(options, layout)
    if is_first_row_open := options.header is None and not layout.header:
        ambiguities.check_column_numbers(layout)
    likely_edges = 9 * text.size // (8 * len(layout.body.rows[-1]) + 8)
    columns, nodes = find_columns(layout, options), Nodes(options, declared.shape, likely_edges)
    table, comments = _table(layout, columns, nodes), [*layout.body.comments]
    for block, found in table.read(text, layout.body.lines[0]):
        cells = [found[at] for at in columns]
        if options.relabel:
            names = np.column_stack(cells[:2]).ravel()
            cells[:2] = nodes.number(names, np.arange(len(names)) % 2 == 1).reshape(-1, 2).T.copy()
            comments += block.comments[: 10_000 - len(comments)]
        nodes.collector.add(block.lines, *cells)
    declared.check_count(nodes.collector.count)
    listed = nodes.take(is_weighted=len(columns) == 3 and (attributes is None or attributes.were_weights()))
    if is_first_row_open:
        ambiguities.check_size_line(layout, len(listed.row) - 1)
    if options.relabel:
        ends = [(layout.header or layout.sample[0])[at] for at in columns[:2]]
        ambiguities.check_comments(layout, columns, nodes, comments)
        if layout.header:
            ambiguities.check_header_again(ends, nodes, listed)
        if is_first_row_open:
            ambiguities.check_unknown_header(layout, ends, nodes, listed)
        if options.columns is None and options.header is not False:
            ambiguities.check_strays(columns, nodes, listed)
        if options.bipartite is None:
            ambiguities.check_users_and_items(layout, ends, nodes, listed, has_colons)
    listed = listed.mirrored(once=not declared.has_parallel_edges) if options.symmetric else listed
    return nodes.matrix(listed)


def _table(layout: EdgeLayout, columns: tuple[int, ...], nodes: Nodes) -> Table:
    used: dict[int, Kind] = dict(zip(columns, (nodes.kind, nodes.kind, "number"), strict=False))
    weights = [cell for at in columns[2:] for cell in layout.column(at)]
    # Some weight has a comma that cannot be grouping thousands, and none has a point.
    commas = [cell for cell in weights if cell.count(",") == 1 and not re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell)]
    return Table(
        [used.get(at, "unused") for at in range(layout.width)],
        f"{layout.width} fields as on line {layout.header_line if layout.header else layout.body.lines[0]}",
        layout.separator,
        decimal_comma="." not in "".join(weights) and any(is_number(cell, or_with_comma=True) for cell in commas),
        id_advice=f"{nodes.advice}; header=True leaves out a first row",
        count_advice="" if layout.header else RAGGED_ADVICE,
    )
