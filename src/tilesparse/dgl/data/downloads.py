"""Fetching files. A file appears whole and verified, or not at all."""

import contextlib
import hashlib
import http.client
import os
import ssl
import time
import urllib.error
import urllib.parse
import urllib.request
import warnings
from pathlib import Path

from tilesparse.dgl.base import DGLError
from tilesparse.storage.atomic import atomic_write

FilePath = str | os.PathLike[str]

_CHUNK_BYTES = 1 << 20
_SILENCE_SECONDS = 60  # A server that sends nothing for so long has failed.
_PAUSE_SECONDS = 1.0  # between attempts
_PASSING_STATUSES = (408, 429)  # With those from 500, the answers after which another attempt may succeed.


def default_download_dir() -> str:
    return os.environ.get("DGL_DOWNLOAD_DIR") or str(Path.home() / ".dgl")


def get_download_dir() -> str:
    """Where datasets are kept: `DGL_DOWNLOAD_DIR`, or else `~/.dgl`. The folder is made if it can be."""
    folder = default_download_dir()
    with contextlib.suppress(OSError):
        Path(folder).expanduser().mkdir(parents=True, exist_ok=True)
    return folder


def repository_url(file_url: str) -> str:
    """The address of a file on DGL's server, or on the mirror that `DGL_REPO` names."""
    return f"{(os.environ.get('DGL_REPO') or 'https://data.dgl.ai').removesuffix('/')}/{file_url}"


def check_sha1(filename: FilePath, sha1_hash: str) -> bool:
    """Whether a file has this SHA-1, in hexadecimal."""
    return sha1_of(filename) == sha1_hash.lower()


def sha1_of(path: FilePath) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha1").hexdigest()


def download(
    url: str,
    path: FilePath | None = None,
    overwrite: bool = True,
    sha1_hash: str | None = None,
    retries: int = 5,
    verify_ssl: bool = True,
    log: bool = True,
) -> str:
    """Fetch a file over HTTP or HTTPS. If that fails, an earlier file is left as it was.

    Parameters
    ----------
    url : str
    path : path, optional
        A file, or an existing folder for a file of the address's name. By default, the working folder.
    overwrite : bool
        If False, an existing file is kept, unless it fails `sha1_hash`.
    sha1_hash : str, optional
        The checksum that the file must have.
    retries : int
        The most attempts. One is always made.
    verify_ssl : bool
        Whether to check the server's certificate.
    log : bool
        Whether to print what is fetched.

    Returns
    -------
    str
        The file's path.
    """
    if retries < 0:
        raise DGLError(f"retries must not be negative, got {retries}")
    target = _target_of(url, path)
    if not overwrite and target.exists() and (not sha1_hash or check_sha1(target, sha1_hash)):
        return str(target)
    if urllib.parse.urlsplit(url).scheme not in ("http", "https"):
        raise DGLError(f"cannot download {url}: an address must begin with http:// or https://")
    context = ssl.create_default_context() if url.lower().startswith("https") or not verify_ssl else None
    if context and not verify_ssl:
        warnings.warn("with verify_ssl=False, anyone on the way to the server can replace the file", stacklevel=2)
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    target.parent.mkdir(parents=True, exist_ok=True)
    attempts_left = max(retries, 1)
    while True:
        if log:
            print(f"Downloading {target} from {url}")
        try:
            _fetch(url, target, sha1_hash, context)
        except (OSError, ValueError, http.client.HTTPException) as error:
            attempts_left -= 1
            if not attempts_left or _is_final(error):
                raise DGLError(f"cannot download {url} to {target}: {error}") from error
            time.sleep(_PAUSE_SECONDS)
        else:
            return str(target)


def _target_of(url: str, path: FilePath | None) -> Path:
    target = Path(path or "").expanduser()
    if not target.is_dir():
        return target
    name = url.rpartition("/")[2]
    if name in ("", ".", ".."):
        raise DGLError(f"{url} does not end in a file's name; give one as path")
    return target / name


def _fetch(url: str, target: Path, sha1_hash: str | None, context: ssl.SSLContext | None) -> None:
    quoted = urllib.parse.quote(url, safe="%/:=&?~#+!$,;'@()*[]")
    request = urllib.request.Request(quoted, headers={"User-Agent": "tilesparse"})
    checksum = hashlib.sha1()
    with (
        urllib.request.urlopen(request, timeout=_SILENCE_SECONDS, context=context) as response,
        atomic_write(target) as stream,
    ):
        if response.status != http.HTTPStatus.OK:
            raise ValueError(f"the server answered with status {response.status}")
        while chunk := response.read(_CHUNK_BYTES):
            stream.write(chunk)
            checksum.update(chunk)
        if response.length:  # What is left of the length that the server announced.
            raise ValueError(f"the connection ended {response.length:,} bytes early")
        if sha1_hash and checksum.hexdigest() != sha1_hash.lower():
            raise ValueError(f"its SHA-1 is {checksum.hexdigest()}, and should be {sha1_hash}")


def _is_final(error: Exception) -> bool:
    if isinstance(error, urllib.error.HTTPError):
        error.close()
        return error.code < 500 and error.code not in _PASSING_STATUSES
    return False
