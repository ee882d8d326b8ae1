"""The order of text in an English locale, which decides the first level of an attribute.

It follows the Unicode collation algorithm, as R does: base letters decide, then accents, then case. Spaces come first,
then punctuation, symbols, digits and letters. Scripts other than Latin keep the order of their code points.
"""

import unicodedata
from functools import cache

_CLASSES = {"C": 0, "Z": 0, "P": 1, "S": 2, "N": 4}  # by Unicode's general category
_CURRENCY, _LETTERS = 3, 5
_SIGNS = "\t\n _-–—,;:!?.'‘’\"“”()[]{}@*/\\&#%`^°+±<=>|~≤≥¢$£¥€"
_ACCENTS = "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304\u0335"
# Letters that Unicode does not decompose, but sorts as others with a mark.
_VARIANTS = {"ø": "o\u0338", "ł": "l\u0335", "đ": "d\u0335", "ð": "d\u0336", "ı": "i\u0336"}
_LIGATURES = {"ß": "s\u0336s", "æ": "a\u0336e", "œ": "o\u0336e"}


def _place(character: str, order: str) -> int:
    return order.index(character) if character in order else len(order) + ord(character)


@cache
def _weights(character: str) -> tuple[list[tuple[int, int]], list[int]]:
    """The character's base letters, and its accents with a 0 for each base letter."""
    bases, accents, lower = [], [], character.lower()
    for part in (_VARIANTS | _LIGATURES).get(lower) or unicodedata.normalize("NFD", lower):
        accents.append(1 + _place(part, _ACCENTS) if unicodedata.combining(part) else 0)
        if not accents[-1]:
            category = unicodedata.category(part)
            bases.append((_CURRENCY if category == "Sc" else _CLASSES.get(category[0], _LETTERS), _place(part, _SIGNS)))
    return bases, accents


def collation(text: str) -> tuple:
    """The key by which to sort text."""
    weights = list(map(_weights, text))
    bases, accents = ([weight for each in weights for weight in each[level]] for level in (0, 1))
    return bases, accents, list(map(str.isupper, text)), text
