"""Metadata inside an edge list: KONECT's and SNAP's header comments, and NetworkX's attribute dictionaries."""

import ast
import re
import warnings
from dataclasses import replace

from tilesparse.io.edges.columns import holds_times
from tilesparse.io.edges.layout import EdgeLayout
from tilesparse.io.faults import check_size
from tilesparse.io.options import Options
from tilesparse.io.text.lines import Block

_KONECT = re.compile(r"(?im)^% *(sym|asym|bip) +([a-z]+) *$")
_KONECT_SIZES = re.compile(r"% *(\d{1,18})(?: +(\d{1,18}) +(\d{1,18}))? *$")
_SNAP_SIZES = re.compile(r"# *Nodes: *\d+ +Edges: *(\d{1,18})()()\b")
_ATTRIBUTES = re.compile(r"(?m)^([ \t]*+[^#%{\n][^{\n]*+)(\{.*\})[ \t]*+$")


class Declared:
    """What the comments above the first row say. `structure` is KONECT's "sym", "asym" or "bip", or else empty."""

    def __init__(self, head: Block) -> None:
        first_line = head.lines[0] if head.lines else 0
        above = {line: re.sub(r'[\s,;"]', " ", text).strip() for line, text in head.comments if line < first_line}
        konect = _KONECT.search("\n".join(above.values()))
        self.structure, self.weights = map(str.lower, konect.groups()) if konect else ("", "")
        # In these kinds of KONECT file each line is a separate edge, even if its mirror is listed too.
        self.has_parallel_edges = self.weights.startswith(("multi", "positive", "dynamic"))
        self.line, self.edges, self.shape = 0, 0, (0, 0)
        for line, text in reversed(above.items()):
            if found := (_KONECT_SIZES if konect else _SNAP_SIZES).match(text):
                self.line, self.edges, self.shape = line, int(found[1]), (int(found[2] or 0), int(found[3] or 0))
        check_size(self.shape, self.edges, f"line {self.line}: the matrix")

    def complete(self, options: Options, layout: EdgeLayout) -> Options:
        """Fill unset options for KONECT, which counts from 1. A third column is the weight, a filler 1 or a time."""
        if not self.structure:
            return options
        third = layout.column(2)
        is_filler = (layout.width > 3 and set(third) == {"1"}) or holds_times(third)
        is_bare = layout.width < 3 or (self.weights == "unweighted" and is_filler)
        is_two_sided, is_mirrored = self.structure == "bip" and not options.symmetric, self.structure == "sym"
        declared = Options(columns=(0, 1) if is_bare else (0, 1, 2), header=False, one_based=not options.relabel)
        declared = replace(declared, bipartite=is_two_sided, symmetric=is_mirrored and not options.bipartite)
        return replace(declared, **{name: given for name, given in vars(options).items() if given is not None})

    def check_count(self, count: int) -> None:
        """Refuse fewer edges than declared, which is the only sign that a file was truncated between two lines."""
        if count < self.edges:
            cause = f"this comment promises {self.edges:,} edges, and the file has {count:,}"
            raise ValueError(f"line {self.line}: {cause}; it was cut short, or else the comment should be removed")


class Attributes:
    """Rewrites NetworkX's `{'weight': 2}` as a column. An edge without that attribute weighs 1, as in NetworkX."""

    def __init__(self, key: str) -> None:
        self.key, self.is_found = key, False

    @staticmethod
    def are_in(head: Block) -> bool:
        return bool(head.rows and re.search(r"[\s,;]\{(?:\}|'.*\})\s*$", head.rows[0][:100_000]))

    def were_weights(self) -> bool:
        """Whether any edge had the attribute. One that the caller named must be there."""
        if not self.is_found and self.key != "weight":
            raise ValueError(f"columns names the attribute {self.key!r}, which no edge has")
        return self.is_found

    def __call__(self, text: str) -> str:
        text, alone = text.replace("{}\n", "1\n"), f"{{{self.key!r}: "
        if (count := text.count(alone)) == text.count(":") == text.count("}\n") and "(" not in text:
            self.is_found |= count > 0
            return text.replace(alone, "").replace("}\n", "\n")
        with warnings.catch_warnings(action="ignore"):  # of escapes in strings
            return _ATTRIBUTES.sub(lambda row: row[1] + self._value(row[2]), text)

    def _value(self, attributes: str) -> str:
        """The attribute's value as text, parsed but never evaluated. Unparsable text stays, for the table to refuse."""
        try:
            tree = ast.parse(attributes, mode="eval").body
            if not isinstance(tree, ast.Dict):
                return attributes
            for key, value in zip(tree.keys, tree.values, strict=True):
                if isinstance(key, ast.Constant) and key.value == self.key:
                    self.is_found = True
                    return re.sub(r"np\.\w+\((.*)\)", r"\1", ast.unparse(value).replace("\n", " "))
        except (MemoryError, RecursionError, SyntaxError, ValueError):
            return attributes
        return "1"
