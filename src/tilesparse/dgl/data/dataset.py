"""The base of a user's dataset."""

import abc
import hashlib
import warnings
from pathlib import Path
from typing import Any

from tilesparse.dgl.data.utils import get_download_dir


class DGLDataset:
    """Making one calls `load` if `has_cache`. Otherwise it calls `download` if need be, then `process` and `save`."""

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: Any = None,
        save_dir: Any = None,
        hash_key: Any = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Any = None,
    ) -> None:
        self._name, self._url, self._verbose = name, url, verbose
        self._transform, self._force_reload = transform, force_reload
        self._raw_dir = get_download_dir() if raw_dir is None else raw_dir
        self._save_dir, self._hash = self._raw_dir if save_dir is None else save_dir, _digest(str(hash_key))
        if not force_reload and self.has_cache():
            try:
                self.load()
            except MemoryError:  # The cache may be sound, and must not be replaced.
                raise
            except Exception as error:
                warnings.warn(f"the cache of {name} could not be loaded, and is made again: {error}", stacklevel=2)
            else:
                self._say("loaded from its cache")
                return
        if not Path(self.raw_path).exists() and type(self).download is not DGLDataset.download:
            Path(self.raw_dir).mkdir(parents=True, exist_ok=True)
            self.download()
        self.process()
        self.save()
        self._say("processed")

    def download(self) -> None:
        """Fetch the raw data to `raw_path`."""

    @abc.abstractmethod
    def process(self) -> None:
        """Make the graphs from the raw data."""

    def save(self) -> None:
        """Write a cache."""

    def load(self) -> None:
        """Read the cache."""

    def has_cache(self) -> bool:
        return False

    @property
    def name(self) -> str:
        return self._name

    @property
    def url(self) -> str | None:
        return self._url

    @property
    def verbose(self) -> bool:
        return self._verbose

    @property
    def hash(self) -> str:
        """A short digest of `hash_key`, for the names of cache files."""
        return self._hash

    @property
    def raw_dir(self) -> Any:
        return self._raw_dir

    @property
    def save_dir(self) -> Any:
        return self._save_dir

    @property
    def raw_path(self) -> str:
        return self._folder_in(self.raw_dir)

    @property
    def save_path(self) -> str:
        return self._folder_in(self.save_dir)

    def __repr__(self) -> str:
        return f'Dataset("{self.name}", save_path={self.save_path})'

    def _folder_in(self, parent: Any) -> str:
        return str(Path(parent, self.name if self.url is None else f"{self.name}_{_digest(self.url)}"))

    def _say(self, outcome: str) -> None:
        if self.verbose:
            print(f"The dataset {self.name} was {outcome}.")


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]
