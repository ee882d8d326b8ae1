"""Writing a result so that nothing is lost: checked before the work, and in place only once it is whole."""

import os
import tempfile
from pathlib import Path

from bergm_jax.errors import InputError

type PathLike = str | os.PathLike[str]


def writable(path: PathLike, overwrite: bool) -> Path:
    path = Path(path).expanduser()
    try:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file in it.")
        if path.exists() and not overwrite:
            raise InputError(f"{path} exists. Choose another name, or pass overwrite=True (--overwrite).")
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise InputError(f"{path} cannot be written: {error.strerror}. Choose another path.") from None
    return path


def write(path: PathLike, content: str | bytes | memoryview, overwrite: bool) -> None:
    """Write beside `path`, and move the whole file there.

    The content is made in memory beforehand, because libraries such as HDF5 do not survive a disk that fills up.
    """
    target = writable(path, overwrite).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".bergm-jax-", dir=target.parent) as folder:
            with (draft := Path(folder) / target.name).open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror or error}. Choose another path.") from None
