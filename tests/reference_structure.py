"""The operators on a structure by their definitions, on lists of `(row, col)` in entry order."""


def row_entries(pairs, row):
    return [k for k, (i, _) in enumerate(pairs) if i == row]


def csr(pairs, rows):
    groups = [row_entries(pairs, row) for row in range(rows)]
    ids = [k for group in groups for k in group]
    return [sum(map(len, groups[:end])) for end in range(rows + 1)], [pairs[k][1] for k in ids], ids


def submatrix(pairs, rows, cols):
    """The new pairs, and the entry that each was."""
    kept = [(at, k) for at, row in enumerate(rows) for k in row_entries(pairs, row) if pairs[k][1] in cols]
    return [(at, cols.index(pairs[k][1])) for at, k in kept], [k for _, k in kept]


def to_block(pairs, rows, entry_ids):
    col_ids = list(dict.fromkeys([*rows, *(pairs[k][1] for k in entry_ids)]))
    return [(rows.index(pairs[k][0]), col_ids.index(pairs[k][1])) for k in entry_ids], col_ids


def topk(pairs, row, k, weights, largest):
    ranked = sorted(row_entries(pairs, row), key=lambda entry: -weights[entry] if largest else weights[entry])
    return ranked if k < 0 else ranked[:k]


def bfs(pairs, sources):
    levels, seen = [(list(sources), [])], set(sources)
    while levels[-1][0]:
        nodes, ids = [], []
        for node in levels[-1][0]:
            for k in row_entries(pairs, node):
                if pairs[k][1] not in seen:
                    seen.add(pairs[k][1])
                    nodes.append(pairs[k][1])
                    ids.append(k)
        levels.append((nodes, ids))
    return levels[:-1]
