"""The nodes' names in a Matrix Market file, which has no place for them but its comments.

They are one JSON list in ASCII, cut into lines between the banner and the size line. Bars enclose each piece, so
that an editor cannot trim a blank from its end:

    %tilesparse-labels |["ann","bob",7]|
"""

from collections.abc import Iterator

from tilesparse.api.labels import labels_from_json, labels_to_json
from tilesparse.formats.csr import Array
from tilesparse.io.lines import LABELS_MARK, Block

_PIECE = 960  # The format allows lines of 1,024 characters.


def label_lines(labels: Array) -> Iterator[bytes]:
    """The comment lines that hold `labels`."""
    text = labels_to_json(labels)
    for start in range(0, len(text), _PIECE):
        yield b"%s%s|\n" % (LABELS_MARK.encode(), text[start : start + _PIECE])


def read_labels(head: Block, shape: tuple[int, int]) -> Array | None:
    """The labels in the comments at the top of a file, if it has any."""
    lines = [(number, text) for number, text in head.comments if text.startswith(LABELS_MARK)]
    if not lines:
        return None
    try:
        labels = labels_from_json("".join(text.rstrip()[len(LABELS_MARK) : -1] for _, text in lines))
        if shape != (len(labels), len(labels)):
            raise ValueError(f"there are {len(labels):,} labels for a matrix of shape {shape}")
    except ValueError as error:
        advice = f"without the lines that start with {LABELS_MARK!r}, the file loads unlabelled"
        raise ValueError(f"line {lines[0][0]}: {error}; {advice}") from None
    return labels
