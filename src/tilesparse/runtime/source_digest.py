"""A digest of all the source that a kernel may be compiled from.

Numba's cache checks only the file that defines a kernel, and not the helpers and constants that are compiled into it.
With this digest in the kernel's name, no edit or upgrade can load stale machine code.
"""

import functools
import hashlib
import os
import re
from pathlib import Path

# Only an import at the top level of a module can give a kernel a global name. Parsing the files would take far longer.
_IMPORT = re.compile(rb"(?m)^(?:from (\S+) )?import (\([^)]*|.*)")


@functools.cache
def source_digest(file: str, module: str, *settings: object) -> str:
    """A digest of a module's file, the files of its package that it imports directly or indirectly, and `settings`.

    For a script, the modules in its folder count as its package.
    """
    root = str(Path(file).parents[module.count(".") + file.endswith("__init__.py")])
    package = module[: module.find(".") + 1].encode()
    reached, pending = set[str](), [file]
    while pending:
        if (source := pending.pop()) not in reached:
            reached.add(source)
            pending += _read(source, root, package)[1]
    digests = sorted(_read(source, root, package)[0] for source in reached)
    return hashlib.sha256(b"".join([*digests, repr(settings).encode()])).hexdigest()[:10]


@functools.cache
def _read(file: str, root: str, package: bytes) -> tuple[bytes, list[str]]:
    """A file's digest, and the package's files that it imports. A notebook's cell has no file."""
    text, modules = Path(file).read_bytes() if Path(file).is_file() else b"", []
    for source, listed in _IMPORT.findall(text):  # A name may be a module itself.
        modules += [source, *(b"%s.%s" % (source, name) if source else name for name in re.findall(rb"[\w.]+", listed))]
    files = (_file_of(module, root) for module in modules if module and module.startswith(package))
    return hashlib.sha256(text).digest(), [*filter(None, files)]


@functools.cache
def _file_of(module: bytes, root: str) -> str | None:
    stem = f"{root}/{module.decode().replace('.', '/')}"
    return next(filter(os.path.isfile, (f"{stem}.py", f"{stem}/__init__.py")), None)
