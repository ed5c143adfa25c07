"""METIS graphs: a size line, and then each vertex's neighbours on a line of its own, which may be blank."""

import numpy as np

from tilesparse.api.matrix.sparse_matrix import SparseMatrix
from tilesparse.io.faults import check_size
from tilesparse.io.text.entries import Collector
from tilesparse.io.text.lines import Block
from tilesparse.io.text.table import Table
from tilesparse.io.unpacking import Contents


def read(contents: Contents) -> SparseMatrix:
    """Read a METIS graph, which lists both directions of each edge. Vertex sizes and weights are dropped."""
    text, head, options = contents.text, contents.text.head_with("size line"), contents.options
    vertices, edges, *more = head.sizes(0, "vertices edges [format] [weights]")
    flags, constraints = f"{more[0] if more else 0:03}", more[1] if more[1:] and more[1] else 1
    if len(flags) > 3 or flags.strip("01"):
        raise head.fault(0, f"the format must be up to three digits of 0 or 1, and is {flags}")
    check_size((vertices, vertices), 2 * edges, f"line {head.lines[0]}: the graph")
    skipped, step = int(flags[0]) + int(flags[1]) * constraints, 1 + int(flags[2])
    base, collector, seen, last_line = int(options.one_based is not False), Collector(2 * edges), 0, head.lines[0]
    tables = Table([range(base, vertices + base)]), Table(["number"])
    for chunk in text.chunks(head.lines[0] + 1):
        lines = chunk.text.split("\n")[:-1] if seen < vertices else []
        numbers = [at for at, line in enumerate(lines) if not line.lstrip().startswith(("%", "#"))][: vertices - seen]
        block = Block([lines[at] for at in numbers], [chunk.first_line + at for at in numbers])
        seen, last_line = seen + len(numbers), block.lines[-1] if numbers else last_line
        if (sifted := text.sift(chunk)).rows and sifted.lines[-1] > last_line:
            extra = next(at for at, line in enumerate(sifted.lines) if line > last_line)
            raise sifted.fault(extra, f"the size line promises {vertices:,} vertices, and this is one more")
        rows = [row.split() for row in block.rows]
        for at, row in enumerate(rows):
            if len(row) < skipped or (len(row) - skipped) % step:
                raise block.fault(at, f"expected {skipped} numbers for the vertex, and then {step} for each neighbour")
        cells = [block.cells([row[skipped + at :: step] for row in rows]) for at in range(step)]
        row_ids = np.repeat(np.arange(seen - len(rows), seen, dtype=np.int32), [len(r[skipped::step]) for r in rows])
        collector.add(cells[0].lines, row_ids, *(tables[at].columns(cells[at])[0] for at in range(step)))
    listed = collector.take(is_weighted=step == 2)
    # A loop is listed once, and counts as an edge or as half of one. Blank lines at the end may have been trimmed.
    if 2 * edges not in (collector.count, collector.count + np.count_nonzero(listed.row == listed.col)):
        found = f"{seen:,} of its {vertices:,} vertices list {collector.count:,} neighbours; the file was cut short"
        raise head.fault(0, f"the size line promises {edges:,} edges, each listed twice, and {found}, or it is wrong")
    return listed.matrix((vertices, vertices))
