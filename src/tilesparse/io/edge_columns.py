"""What the names in the header of an edge list mean."""

import re
from typing import NamedTuple

from tilesparse.io.lines import quote

_SOURCES = {"source", "src", "from", "row"}
_TARGETS = {"target", "dst", "dest", "destination", "tgt", "to", "col", "column"}
_WEIGHTS = {"weight", "weights", "value", "values"}
# The weight, unless a column has one of the names above.
_MEASURES = {
    *("w", "wt", "val", "data", "x"),
    *("cost", "distance", "length", "capacity", "strength", "count", "rating", "score", "sign"),
}
# Numbers, but never the weight. A data frame's index has no name, or pandas' name for none.
_BOOKKEEPING = {"", "unnamed0", "index", "key", "time", "timestamp", "date", "year", "label", "type"}
_FRAME_INDEX = re.compile("|Unnamed: 0|index")
# Words that say nothing beside another, as in FromNodeId or edge_weight.
_FILLER = re.compile(r"^(?:edge|node|link)(?=.)|(?<=.)(?:node|vertex)?(?:id|index|idx|name)?$")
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


def names_both_ends(header: list[str]) -> bool:
    """Whether a row has one of the usual names for the source, and one for the target."""
    meanings = set(map(_meaning, header))
    return bool(meanings & _SOURCES and meanings & _TARGETS)


def is_generic_name(name: str) -> bool:
    """Whether a name is as likely to head a column as to name a node."""
    usual = _meaning(name) in _SOURCES | _TARGETS | _WEIGHTS
    return usual or _GENERIC.fullmatch(name.casefold().replace(" ", "_")) is not None


def pick_columns(header: list[str], numeric: list[bool]) -> Columns:
    """The columns by their names. `numeric` says which fields of the first edge are numbers."""
    meanings = [_meaning(name) for name in header]

    def only(words: set[str], role: str) -> int | None:
        found = [at for at, meaning in enumerate(meanings) if meaning in words]
        if len(found) > 1:
            first, second = (quote(header[at]) for at in found[:2])
            raise ValueError(f"both {first} and {second} may be the {role}; rename one of them")
        return found[0] if found else None

    source, target = only(_SOURCES, "source"), only(_TARGETS, "target")
    weight = only(_WEIGHTS, "weight")
    if source is None or target is None:
        others = [at for at in range(len(header)) if at != weight]
        if len(others) > 2 and _FRAME_INDEX.fullmatch(header[others[0]]):
            del others[0]
        # Beside a third column, a leading "id" or "time" need not be an end of the edge.
        unclear = len(others) > 2 and not _BOOKKEEPING.isdisjoint(meanings[at] for at in others[:2])
        if unclear or len(others) < 2 or source not in (None, others[0]) or target not in (None, others[1]):
            raise ValueError(
                f"the header {quote(', '.join(header))} does not say which columns hold the ids; "
                "name them source and target, or start the line with # if it is a title"
            )
        source, target = others[:2]
    if weight is not None:
        return Columns(source, target, weight)

    spare = [at for at, meaning in enumerate(meanings) if at not in (source, target) and meaning not in _BOOKKEEPING]
    candidates = [at for at in spare if numeric[at] or meanings[at] in _MEASURES]
    if not candidates:
        return Columns(source, target, None)
    if len(candidates) == 1 and meanings[candidates[0]] in _MEASURES:
        return Columns(source, target, candidates[0])
    raise ValueError(
        f"the column {quote(header[candidates[0]])} may or may not be the weight; "
        "name it 'weight' to use it or 'label' to leave it out, or start the line with # if it is a title"
    )
