"""What the names in the header of an edge list mean."""

import re
from collections.abc import Callable
from typing import NamedTuple

from tilesparse.io.lines import quote

_SOURCES = {"source", "sources", "src", "from", "row", "rows"}
_TARGETS = {
    *("target", "targets", "dst", "dest", "destination", "destinations", "tgt", "to"),
    *("col", "cols", "column", "columns"),
}
_ENDS = _SOURCES | _TARGETS
# The words of to_address, ToAddress or "to address", and of srcport, where nothing parts them.
_WORDS = re.compile(r"(?i:(?:source|target)s?|src|dst)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_WEIGHTS = {"weight", "weights", "value", "values"}
# The weight, unless a column has one of the names above.
_MEASURES = {
    *("w", "wt", "val", "data", "x"),
    *("cost", "distance", "length", "capacity", "strength", "count", "rating", "score", "sign"),
}
# Numbers, but never the weight. A data frame's index has no name, or pandas' name for none.
_BOOKKEEPING = {"", "unnamed0", "index", "key", "time", "timestamp", "date", "year", "label", "type"}
_FRAME_INDEX = re.compile("|#|Unnamed: 0|index")
# Words that say nothing beside another, as in FromNodeId or edge_weight.
_FILLER = re.compile(r"^(?:edge|node|link)(?=.)|(?<=.)(?:node|vertex)?(?:ids?|ind|index|indices|idx|name)?$")
_GENERIC = re.compile(
    r"(?:node|vertex|id|name|user|item|person|friend|gene|protein|author|head|tail|start|end|origin|parent"
    r"|child|sender|receiver|recipient|follower|followee|citing|cited|source|target)_?(?:id)?_?[12ab]?"
)


class Columns(NamedTuple):
    """The positions of the columns that make the matrix."""

    source: int
    target: int
    weight: int | None


def _meaning(name: str) -> str:
    """A name without its case, punctuation, unit or filler words."""
    word = re.sub(r"[\W_]+", "", re.sub(r"\s*[(\[][^()\[\]]*[)\]]$", "", name[:200].casefold()))
    word = _FILLER.sub("", word)
    return "index" if word == "id" else word


def _end(name: str) -> tuple[int | None, str]:
    """0 for a name that starts or ends with a word for the source, 1 for the target, and the rest of the name."""
    words = [word.lower() for word in _WORDS.findall(name[:200])]
    for word, rest in ((_meaning(name), []), ("".join(words[:1]), words[1:]), ("".join(words[-1:]), words[:-1])):
        if word in _ENDS:
            return int(word in _TARGETS), "".join(rest)
    return None, ""


def names_both_ends(header: list[str]) -> bool:
    """Whether a row has the usual names for both ends, or has them beside one word, as in `src_ip,dst_ip`."""
    ends = set(map(_end, header))
    # Nodes are called row_1 or source_a.
    return any((1, rest) in ends for end, rest in ends if end == 0 and re.fullmatch("|[a-z]{2,}", rest))


def names_two_nodes(header: list[str]) -> bool:
    """Whether two of the names are common for a column of ids."""
    return names_both_ends(header) or sum(map(_is_node_column, header)) >= 2


def _is_node_column(name: str) -> bool:
    return name.casefold() in ("i", "j", "u", "v") or (is_generic_name(name) and _meaning(name) not in _WEIGHTS)


def defies_position(header: list[str]) -> bool:
    """Whether the names speak against reading the columns as source, target and weight."""
    meanings = [_meaning(name) for name in header]
    if _end(header[0])[0] == 1 or _end(header[1])[0] == 0:
        return True
    no_ids = _WEIGHTS | (_MEASURES - {"x", "data"}) | (_BOOKKEEPING - {"index"})
    return len(header) > 2 and (
        not no_ids.isdisjoint(meanings[:2]) or meanings[2] in _BOOKKEEPING or _is_node_column(header[2])
    )


def is_generic_name(name: str) -> bool:
    """Whether a name is as likely to head a column as to name a node."""
    usual = _meaning(name) in _ENDS or _meaning(name) in _WEIGHTS
    return usual or _GENERIC.fullmatch(name.casefold().replace(" ", "_")) is not None


def _leading_ids(header: list[str], line: int, weight: int | None) -> tuple[int, int]:
    """Without the usual names the ids are the first two columns, in the order that their names suggest."""
    others = [at for at in range(len(header)) if at != weight]
    if len(others) > 2 and _FRAME_INDEX.fullmatch(header[others[0]]):
        del others[0]
    first, later = [header[at] for at in others[:2]], [header[at] for at in others[2:]]
    # Beside a third column, a leading "id" or "time" need not be an end of the edge.
    unclear = len(first) < 2 or (later and not _BOOKKEEPING.isdisjoint(map(_meaning, first)))
    elsewhere = not _ENDS.isdisjoint(map(_meaning, later)) or (
        names_both_ends(first + later) and not names_two_nodes(first)
    )
    if not (unclear or elsewhere):
        ends = [_end(name)[0] for name in first]
        if ends == [1, 0]:
            return others[1], others[0]
        if ends[0] != 1 and ends[1] != 0:
            return others[0], others[1]
    raise ValueError(
        f"line {line}: the header {quote(', '.join(header))} does not say which columns hold the ids; "
        "name them source and target, or start the line with # if it is a title"
    )


def pick_columns(header: list[str], line: int, is_numeric: Callable[[int], bool]) -> Columns:
    """The columns by the names on `line`. `is_numeric` says whether a column holds numbers."""
    meanings = [_meaning(name) for name in header]

    def only(words: set[str], role: str) -> int | None:
        found = [at for at, meaning in enumerate(meanings) if meaning in words]
        if len(found) > 1:
            first, second = (quote(header[at]) for at in found[:2])
            raise ValueError(f"line {line}: both {first} and {second} may be the {role}; rename one of them")
        return found[0] if found else None

    source, target = only(_SOURCES, "source"), only(_TARGETS, "target")
    weight = only(_WEIGHTS, "weight")
    if source is None or target is None:
        source, target = _leading_ids(header, line, weight)
    if weight is not None:
        return Columns(source, target, weight)

    spare = [at for at, meaning in enumerate(meanings) if at not in (source, target) and meaning not in _BOOKKEEPING]
    candidates = [at for at in spare if meanings[at] in _MEASURES or is_numeric(at)]
    if not candidates:
        return Columns(source, target, None)
    if len(candidates) == 1 and meanings[candidates[0]] in _MEASURES:
        return Columns(source, target, candidates[0])
    raise ValueError(
        f"line {line}: the column {quote(header[candidates[0]])} may or may not be the weight; "
        "name it 'weight' to use it or 'label' to leave it out, or start the line with # if it is a title"
    )
