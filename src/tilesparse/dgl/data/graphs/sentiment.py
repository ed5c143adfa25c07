"""The Stanford Sentiment Treebank (Socher and others, 2013)."""

import re
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tilesparse.dgl.base import check_choice
from tilesparse.dgl.construct import graph
from tilesparse.dgl.data.builtin import GraphListDataset, hosted, integers
from tilesparse.dgl.data.dataset import Transform
from tilesparse.dgl.data.downloads import FilePath
from tilesparse.dgl.data.splits import numpy_stream
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["SST", "SSTDataset"]

# A phrase's opening bracket with its sentiment and, for a leaf, its word; or a closing bracket.
_BRACKET = re.compile(r"\(\s*(\d+)\s*([^\s()]*)[^()]*|\)")
_GLOVE_WIDTH, _UNKNOWN_RANGE = 300, 0.05


class SSTDataset(GraphListDataset):
    """A tree for each sentence of the `mode` "train", "dev", "test" or "tiny", with edges from children to parents.

    Nodes have their sentiment in `y`. Leaves have 1 in `mask`, and their word's place in `vocab` in `x`. With GloVe's
    text file as `glove_embed_file`, `pretrained_emb` of "train" has a vector for each word, random if GloVe lacks it.
    """

    _CACHED = ("graphs", "vocab", "pretrained_emb")
    PAD_WORD = UNK_WORD = -1
    num_classes = 5

    def __init__(
        self,
        mode: str = "train",
        glove_embed_file: FilePath | None = None,
        vocab_file: FilePath | None = None,
        raw_dir: FilePath | None = None,
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        check_choice(mode, "mode", ("train", "dev", "test", "tiny"))
        has_glove = mode == "train" and glove_embed_file is not None and Path(glove_embed_file).exists()
        self.mode, self._vocab_file, self._glove_file = mode, vocab_file, glove_embed_file if has_glove else None
        key = mode, str(vocab_file), str(self._glove_file)
        super().__init__("sst", hosted("sst"), raw_dir, key, force_reload, verbose, transform)

    @property
    def vocab_size(self) -> int:
        return len(self.vocab)

    def _read(self, folder: Path) -> None:
        self.vocab: dict[str, int] = {}
        with Path(self._vocab_file or folder / "vocab.txt").open(encoding="utf-8-sig") as lines:
            for line in lines:
                self.vocab.setdefault(line.strip(), len(self.vocab))
        self.pretrained_emb = None if self._glove_file is None else self._embeddings(Path(self._glove_file))
        with (folder / f"{self.mode}.txt").open(encoding="utf-8-sig") as lines:
            self.graphs = [self._tree(line) for line in lines if line.strip()]

    def _tree(self, sentence: str) -> DGLGraph:
        """Nodes are numbered as their brackets open."""
        parents: list[int] = []
        open_phrases: list[int] = []
        words: list[str] = []
        sentiments = []
        for sentiment, word in _BRACKET.findall(sentence):
            if not sentiment:
                open_phrases.pop()
                continue
            parents += open_phrases[-1:]
            open_phrases.append(len(words))
            sentiments.append(int(sentiment))
            words.append(word.lower())
        if open_phrases or len(parents) != len(words) - 1:
            raise ValueError(f"a line must be one tree in brackets, got {sentence!r:.60}")
        g = graph((np.arange(1, len(words)), parents), num_nodes=len(words))
        g.ndata["x"] = integers([self.vocab.get(word, self.UNK_WORD) if word else self.PAD_WORD for word in words])
        g.ndata["y"], g.ndata["mask"] = integers(sentiments), integers([bool(word) for word in words])
        return g

    def _embeddings(self, path: Path) -> Tensor:
        vectors = numpy_stream().uniform(-_UNKNOWN_RANGE, _UNKNOWN_RANGE, (len(self.vocab), _GLOVE_WIDTH))
        with path.open(encoding="utf-8-sig") as lines:
            for line in lines:
                word, _, numbers = line.partition(" ")
                if word.lower() in self.vocab:
                    vectors[self.vocab[word.lower()]] = np.array(numbers.split(), np.float64).reshape(_GLOVE_WIDTH)
        return torch.from_numpy(vectors)


SST = SSTDataset
