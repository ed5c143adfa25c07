"""Match misspelt names to a register: TF-IDF of letter triples, and each name's most similar entry."""

import itertools

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer

import tilesparse as ts


def match(names: list[str], register: list[str], least: float = 0.5) -> list[str | None]:
    """For each name, the entry with the highest cosine similarity, if that is above `least`."""
    triples = TfidfVectorizer(analyzer="char_wb", ngram_range=(3, 3), dtype=np.float32).fit(register)
    best = ts.spgemm(triples.transform(names), triples.transform(register).T, top_k=1, threshold=least)
    found = dict(zip(*best.coo(), strict=True))
    return [register[found[at]] if at in found else None for at in range(len(names))]


if __name__ == "__main__":
    places = ["Northern", "Southern", "Coastal", "Highland", "Central", "Riverside", "Harbour", "Summit"]
    goods = ["Timber", "Copper", "Textile", "Ceramic", "Freight", "Dairy", "Glass", "Paper", "Solar", "Marine"]
    kinds = ["Works", "Traders", "Supplies", "Holdings", "Partners", "Exports", "Mills", "Services"]
    register = [" ".join(words) for words in itertools.product(places, goods, kinds)]
    names = ["nothern timbr works", "Summit Ceramics Export", "harbor frieght services", "Blue Whale Bakery"]
    for name, entry in zip(names, match(names, register), strict=True):
        print(f"{name}: {entry}")
