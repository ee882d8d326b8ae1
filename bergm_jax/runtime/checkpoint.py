"""Checkpoints: the results of a run's long simulations, kept on disk as they finish.

A run is a function of its seed. So to resume it is to start it again, with each simulation that the file holds
read instead of computed. The draws are then those of an unbroken run, and no sampler needs a state to save.
"""

import hashlib
import io
import json
import sqlite3
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import numpy as np

from bergm_jax.errors import BergmError, InputError

STEPS_PER_CHECKPOINT = 200_000_000  # of network chains, about ten seconds' work
_WORTH_KEEPING = 0.05  # seconds; anything quicker is computed again
_PATIENCE = 0.5  # seconds to wait for the lock, which covers another run's closing
_APPLICATION = 0x4245524D
# For each class that a result may hold: how to take it apart into plain data, and how to put that together again.
_CODECS: dict[str, tuple[Callable[[Any], Any], Callable[[Any], Any]]] = {}


class _File:
    """An open checkpoint, which all of a fit's threads share."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._lock, self._is_full = database, threading.Lock(), False

    def read(self, key: str) -> tuple[str, bytes] | None:
        with self._lock:
            return self._database.execute("SELECT outline, arrays FROM results WHERE key = ?", (key,)).fetchone()

    def write(self, key: str, outline: str, arrays: bytes) -> None:
        with self._lock:
            try:
                if not self._is_full:
                    self._database.execute("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", (key, outline, arrays))
            except sqlite3.Error as error:
                warnings.warn(f"The checkpoint cannot grow ({error}). The fit goes on without it.", stacklevel=2)
                self._is_full = True


_open: ContextVar[_File | None] = ContextVar("checkpoint", default=None)


def register[T](kind: type[T], to_data: Callable[[T], Any], from_data: Callable[[Any], T]) -> None:
    """Let remembered results hold objects of this class."""
    _CODECS[kind.__name__] = to_data, from_data


@contextmanager
def checkpointing(path: Path, fingerprint: str, seed: int) -> Iterator[int]:
    """Keep a checkpoint at `path`, or go on with the one there. Yields the seed that it was begun with.

    That of a refused run is deleted: it could only repeat the refusal, and would stand in the remedy's way.
    """
    database, theirs, first_seed = _connect(path, fingerprint, seed)
    with closing(database):
        if theirs != fingerprint:
            raise InputError(
                f"The checkpoint {path} is of a fit with another model, network, option or version."
                " Repeat that fit to finish it, or delete the file."
            )
        token = _open.set(_File(database))
        try:
            yield int(first_seed)
        except BergmError:
            database.close()
            path.unlink(missing_ok=True)
            raise
        finally:
            _open.reset(token)


def _connect(path: Path, fingerprint: str, seed: int) -> tuple[sqlite3.Connection, str, str]:
    """The database, locked against other runs, and the fingerprint and the seed that it was begun with."""
    with ExitStack() as on_failure:
        try:
            database = sqlite3.connect(path, _PATIENCE, check_same_thread=False, autocommit=True)
            on_failure.enter_context(closing(database))
            database.execute("BEGIN EXCLUSIVE")
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            if not path.stat().st_size:
                database.execute(f"PRAGMA application_id = {_APPLICATION}")
            if database.execute("PRAGMA application_id").fetchone() != (_APPLICATION,):
                raise sqlite3.DatabaseError("it is some other file")
            database.execute("CREATE TABLE IF NOT EXISTS run (fingerprint, seed)")
            database.execute("CREATE TABLE IF NOT EXISTS results (key PRIMARY KEY, outline, arrays)")
            begun = database.execute("SELECT * FROM run").fetchone()
            if begun is None:
                database.execute("INSERT INTO run VALUES (?, ?)", begun := (fingerprint, str(seed)))
            database.execute("COMMIT")
        except (sqlite3.Error, OSError) as error:
            if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY:
                raise InputError(f"Another run is using {path}. Wait for it, or choose another path.") from None
            raise InputError(f"{path} cannot serve as a checkpoint: {error}. Choose another path.") from None
        on_failure.pop_all()
    return database, begun[0], begun[1]


def remembered(rng: np.random.Generator, inputs: np.ndarray, compute: Callable[[], Any]) -> Any:
    """`compute()`, which draws from `rng` and returns arrays and registered objects in lists and dicts.

    Tuples come back as lists. The generator's state says where in the run we are. `inputs` guards against a
    run that has taken another course.
    """
    if (file := _open.get()) is None:
        return compute()
    key = hashlib.sha256(json.dumps(rng.bit_generator.state).encode() + np.asarray(inputs).tobytes()).hexdigest()
    if row := file.read(key):
        rng.bit_generator.state, outline = json.loads(row[0])
        return _unpack(outline, np.load(io.BytesIO(row[1]), allow_pickle=False))
    started, token = time.perf_counter(), _open.set(None)
    try:
        result = compute()
    finally:
        _open.reset(token)
    if time.perf_counter() - started > _WORTH_KEEPING:
        arrays: list[np.ndarray] = []
        outline, buffer = json.dumps([rng.bit_generator.state, _pack(result, arrays)]), io.BytesIO()
        np.savez_compressed(buffer, *arrays)
        file.write(key, outline, buffer.getvalue())
    return result


def _pack(value: Any, arrays: list[np.ndarray]) -> Any:
    if (kind := type(value).__name__) in _CODECS:
        return {"kind": kind, "data": _pack(_CODECS[kind][0](value), arrays)}
    if isinstance(value, dict):
        return {"items": {key: _pack(item, arrays) for key, item in value.items()}}
    if isinstance(value, list | tuple):
        return [_pack(item, arrays) for item in value]
    if value is not None:
        arrays.append(np.asarray(value))
        return f"arr_{len(arrays) - 1}"
    return None


def _unpack(outline: Any, arrays: Any) -> Any:
    if isinstance(outline, list):
        return [_unpack(item, arrays) for item in outline]
    if not isinstance(outline, dict):
        return None if outline is None else arrays[outline]
    if "kind" in outline:
        return _CODECS[outline["kind"]][1](_unpack(outline["data"], arrays))
    return {key: _unpack(item, arrays) for key, item in outline["items"].items()}
