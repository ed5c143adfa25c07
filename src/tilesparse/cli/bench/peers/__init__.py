"""The products of other libraries, each in every form that is ever its quickest."""

from collections.abc import Callable
from dataclasses import dataclass

Call = Callable[[], object]
Forms = dict[str, Call]  # by the name of the form

CUSPARSE, CUPY, PREPROCESSED = "cuSPARSE (PyTorch)", "cuSPARSE (CuPy)", "cuSPARSE (preprocessed)"


@dataclass(frozen=True)
class Peers:
    """The peers that can run here, with their versions, and why the others cannot."""

    versions: dict[str, str]
    absent: dict[str, str]

    @property
    def has_torch(self) -> bool:
        return any(name in self.versions for name in ("torch.sparse", "gather", CUSPARSE))
