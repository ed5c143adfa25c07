"""The bases of a user's dataset."""

import abc
import hashlib
import warnings
from collections.abc import Callable, Sized
from pathlib import Path

from tilesparse.dgl.data.archives import extract_archive
from tilesparse.dgl.data.downloads import FilePath, default_download_dir, download
from tilesparse.dgl.graphs import DGLGraph

__all__ = ["DGLBuiltinDataset", "DGLDataset"]

Transform = Callable[[DGLGraph], DGLGraph] | None


class DGLDataset:
    """Making one calls `load` if `has_cache`. Otherwise it calls `download` if need be, then `process` and `save`.

    Subclasses use some of DGL's underscored members, such as `_transform`, `_load` and `_download`, so those are kept.
    """

    def __init__(
        self,
        name: str,
        url: str | None = None,
        raw_dir: FilePath | None = None,
        save_dir: FilePath | None = None,
        hash_key: object = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        self._name, self._url, self._verbose = name, url, verbose
        self._transform, self._force_reload = transform, force_reload
        self._raw_dir = default_download_dir() if raw_dir is None else raw_dir
        self._save_dir = self._raw_dir if save_dir is None else save_dir
        self._hash_key = hash_key
        self._hash = self._get_hash()
        self._load()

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
    def raw_dir(self) -> FilePath:
        return self._raw_dir

    @property
    def save_dir(self) -> FilePath:
        return self._save_dir

    @property
    def raw_path(self) -> str:
        return self._folder_in(self.raw_dir)

    @property
    def save_path(self) -> str:
        return self._folder_in(self.save_dir)

    def __repr__(self) -> str:
        count = f" num_graphs={len(self)}," if isinstance(self, Sized) else ""
        return f'Dataset("{self.name}",{count} save_path={self.save_path})'

    def _load(self) -> None:
        if not self._force_reload and self.has_cache():
            try:
                self.load()
            except MemoryError:  # The cache may be sound, and must not be replaced.
                raise
            except Exception as error:
                warnings.warn(f"the cache of {self.name} could not be loaded, and is made again: {error}", stacklevel=3)
            else:
                self._say("loaded from its cache")
                return
        self._download()
        self.process()
        self.save()
        self._say("processed")

    def _download(self) -> None:
        if not Path(self.raw_path).exists() and type(self).download is not DGLDataset.download:
            Path(self.raw_dir).expanduser().mkdir(parents=True, exist_ok=True)
            self.download()

    def _get_hash(self) -> str:
        return _digest(str(self._hash_key))

    def _get_hash_url_suffix(self) -> str:
        return "" if self._url is None else f"_{_digest(str(self._url))}"

    def _folder_in(self, parent: FilePath) -> str:
        return str(Path(parent, self.name + self._get_hash_url_suffix()).expanduser())

    def _say(self, outcome: str) -> None:
        if self.verbose:
            print(f"The dataset {self.name} was {outcome}.")


class DGLBuiltinDataset(DGLDataset):
    """A dataset whose `url` is a zip file, which is unpacked to `raw_path`."""

    _ARCHIVE_ENDING = ".zip"

    def __init__(
        self,
        name: str,
        url: str | None,
        raw_dir: FilePath | None = None,
        hash_key: object = (),
        force_reload: bool = False,
        verbose: bool = False,
        transform: Transform = None,
    ) -> None:
        super().__init__(name, url, raw_dir, None, hash_key, force_reload, verbose, transform)

    def download(self) -> None:
        if self.url is not None:
            extract_archive(download(self.url, Path(self.raw_dir, self.name + self._ARCHIVE_ENDING)), self.raw_path)


def _digest(text: str) -> str:
    return hashlib.sha1(text.encode(), usedforsecurity=False).hexdigest()[:8]
