"""What the names in the header of an edge list mean."""

import re

_ENDS = re.compile("(sources?|src|from|rows?)|(targets?|dst|dest|destinations?|tgt|to|cols?|columns?)")
WEIGHT = re.compile("weights?|values?")
# Names that mean the weight, unless a column has one of the names above.
MEASURE = re.compile("w|wt|val|data|x|cost|distance|length|capacity|strength|count|rating|score|sign")
# Never the weight, nor an id if there are three columns or more. "" and "unnamed0" are a data frame's index.
UNUSED = re.compile("|unnamed0|index|key|ts|time|timestamp|date|datetime|year|label|type|rel|relation|predicate")
USER = re.compile("user|customer")
# If only one id column has such a name, the graph is bipartite.
ITEM = re.compile("item|movie|film|product|book|song|track|artist|business|asin|isbn|article|game|video|tag|word|term")
_NODE = re.compile(
    r"[ijuv]|(node|vertex|id|name|user|item|person|friend|gene|protein|author|head|tail|start|end|origin|parent"
    r"|child|sender|receiver|recipient|follower|followee|citing|cited|subject|object|source|target)_?(id)?_?[12ab]?"
)
# Splits a name into words: to_address, ToAddress, "to address", and even srcport, which has no separator.
_WORDS = re.compile(r"(?i:(?:source|target)s?|src|dst)|[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
# Words that add no meaning to the rest of a name, as in FromNodeId or edge_weight.
_FILLER = re.compile(r"^(edge|node|link)(?=.)|(?<=.)(node|vertex)?(ids?|ind|index|indices|idx|name)?$")


def _meaning(name: str) -> str:
    """A name without its case, punctuation, unit, type or filler words."""
    word = _FILLER.sub("", re.sub(r"[\W_]+", "", re.sub(r"[(\[][^()\[\]]*[)\]]$|:\w+$", "", name[:200].casefold())))
    return "index" if word == "id" else word


def means(name: str, *kinds: re.Pattern[str]) -> bool:
    return any(kind.fullmatch(_meaning(name)) for kind in kinds)


def end_of(name: str) -> tuple[int | None, str]:
    """(side, rest of the name): side is 0 if it starts or ends with a word for the source, 1 the target, else None."""
    words = [word.lower() for word in _WORDS.findall(name[:200])]
    for word, rest in ((_meaning(name), []), ("".join(words[:1]), words[1:]), ("".join(words[-1:]), words[:-1])):
        if found := _ENDS.fullmatch(word):
            return int(found[1] is None), "".join(rest)
    return None, ""


def names_both_ends(header: list[str]) -> bool:
    """Whether a header names both a source and a target, alone or with a shared word, as in `src_ip,dst_ip`."""
    ends = set(map(end_of, header[:200]))
    return any((1, rest) in ends for end, rest in ends if end == 0 and re.fullmatch("|[a-z]{2,}", rest))  # not row_1


def is_for_nodes(name: str) -> bool:
    """Whether a name is common for a column of ids."""
    return means(name, _ENDS) or _NODE.fullmatch(name.casefold().replace(" ", "_")) is not None


def names_two_nodes(header: list[str]) -> bool:
    return names_both_ends(header) or sum(map(is_for_nodes, header[:200])) >= 2


def names_users_and_items(ends: list[str]) -> bool:
    """Whether one end is named for items, or for users while the other has no name for nodes."""
    first, second = sorted(ends, key=lambda end: not means(end, USER))
    is_unlike = means(first, USER) and not (is_for_nodes(second) or USER.search(second.casefold()))
    return is_unlike or sum(means(end, ITEM) for end in ends) == 1 or [*map(_meaning, ends)] == ["u", "i"]


def defies_position(header: list[str]) -> bool:
    """Whether the names contradict reading the columns in order as source, target and weight."""
    if end_of(header[0])[0] == 1 or end_of(header[1])[0] == 0:
        return True
    is_misplaced = any(means(name, WEIGHT) or name.casefold().startswith("time") for name in header[:2])
    return len(header) > 2 and (is_misplaced or means(header[2], UNUSED) or is_for_nodes(header[2]))
