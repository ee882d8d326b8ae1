"""Words and numbers on the lines of Pajek and UCINET files."""

import math
import re

from bergm_jax.errors import InputError

MOST_NODES = 5_000_000
MERGED_TIMES = "The file gives times, and they are merged: a tie at any time is a tie. For one time, export that alone."
_WORD = re.compile(r'"([^"]*)"|([^\s",]+)')


def words(line: str) -> list[str]:
    """Split at spaces and commas, except inside double quotes."""
    return [quoted or bare for quoted, bare in _WORD.findall(line)]


def number(word: str, row: int) -> float:
    try:
        return math.nan if word.upper() in ("NA", ".") else float(word)
    except ValueError:
        raise InputError(f"Line {row} has {word!r} where a number should be.") from None


def count(word: str, row: int) -> int:
    """A declared size, which is bounded because memory is set aside for it."""
    return position(word, MOST_NODES, row) + 1


def position(word: str, n: int, row: int) -> int:
    """The position of a node that is numbered from one."""
    if not (word.isdecimal() and len(word) < 20 and 1 <= int(word) <= n):
        raise InputError(f"Line {row} has {word!r} where a whole number from 1 to {n:,} should be.")
    return int(word) - 1
