"""Writing a result so that nothing is lost: checked before the work, and in place only once it is whole."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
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


@contextmanager
def replacing(path: PathLike, overwrite: bool) -> Iterator[Path]:
    """A temporary path, which takes the place of `path` if the block ends well."""
    target = writable(path, overwrite).resolve()
    try:
        with tempfile.TemporaryDirectory(prefix=".bergm-jax-", dir=target.parent) as folder:
            yield (draft := Path(folder) / target.name)
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path} was not written: {error.strerror or error}.") from None
