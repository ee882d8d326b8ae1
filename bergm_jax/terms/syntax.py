"""R's expression syntax, read into a tree. Nothing here runs the user's text.

Python's own grammar cannot serve: `2:4`, `a ~ b`, `!x` and `sign.action=` are not in it.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple, NoReturn

from bergm_jax.errors import FormulaError
from bergm_jax.terms.vectors import label

MAX_LENGTH = 20_000
_MAX_DEPTH = 100
_LONGEST_NUMBER = 15  # characters; a longer one would lose digits if it were printed as R does
_TOKEN = re.compile(
    r"""(?P<skip>\s+|\#[^\n]*)
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:[^\W\d]|\.)[\w.]*|`[^`]+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|[“‘][^”’]*[”’])
    |(?P<symbol>%[^%\s]*%|\|>|\*\*|[<>=!]=|[-+*/^:~!&|<>=,()\[\]$])""",
    re.VERBOSE,
)
# R's precedence, loosest first.
_LEVELS = ["~", "|", "&", "!", "== != < > <= >=", "+ -", "* /", "%% |>", ":", "±", "^ **", "$"]
_BINDING = {symbol: level for level, symbols in enumerate(_LEVELS, 1) for symbol in symbols.split()}
_PLAIN_NAME = re.compile(r"(?:[^\W\d]|\.)[\w.]*")


def _binding(symbol: str) -> int:
    """How tightly an operator binds, and 0 for anything else. All those between per cent signs are alike."""
    return _BINDING.get("%%" if symbol.startswith("%") else symbol, 0)


def _quoted(name: str) -> str:
    return name if _PLAIN_NAME.fullmatch(name) else f"`{name}`"


class Expression(NamedTuple):
    """A constant, a name, or a call. Operators and parentheses are calls too, named by their symbol."""

    kind: str
    value: str
    arguments: tuple["Expression", ...] = ()
    keywords: tuple[tuple[str, "Expression"], ...] = ()
    places: tuple[int, ...] = ()  # of the keywords among all the arguments, unless they come last

    @classmethod
    def constant(cls, value: str | float | bool | None) -> "Expression":
        if isinstance(value, bool | None):
            return cls("name", "NA" if value is None else label(value))
        return cls("text" if isinstance(value, str) else "number", label(value))

    def is_call(self, *names: str) -> bool:
        return self.kind == "call" and self.value in names

    def sides(self) -> tuple["Expression", "Expression"]:
        """The two sides of a formula; `~a` stands for `a ~ a`."""
        return self.arguments[0], self.arguments[-1]

    def as_formula(self) -> "Expression":
        return Expression("call", "~", (self,))

    def items(self) -> list[tuple[str, "Expression"]]:
        """The arguments in the order in which they were written, each with its keyword or ""."""
        items = [("", argument) for argument in self.arguments]
        for k, keyword in enumerate(self.keywords):
            items.insert(self.places[k] if self.places else len(items), keyword)
        return items

    def calls(self) -> Iterator["Expression"]:
        """All those in it, however deep."""
        if self.kind == "call":
            yield self
        for _, argument in self.items():
            yield from argument.calls()

    def piped(self, into: "Expression") -> "Expression":
        """The call of `into` with this as its first argument."""
        if into.kind not in ("name", "call") or not _PLAIN_NAME.fullmatch(into.value):
            raise FormulaError(f"A pipe leads into a function, and {into} is none.")
        places = tuple(place + 1 for place in into.places)
        return Expression("call", into.value, (self, *into.arguments), into.keywords, places)

    def substituted(self, name: str, value: "Expression") -> "Expression":
        if self[:2] == ("name", name):
            return value
        arguments = tuple(argument.substituted(name, value) for argument in self.arguments)
        keywords = tuple((key, argument.substituted(name, value)) for key, argument in self.keywords)
        return self._replace(arguments=arguments, keywords=keywords)

    def __str__(self) -> str:
        """The text without spaces, as ergm puts it in coefficient names."""
        parts = [f"{_quoted(key)}={value}" if key else str(value) for key, value in self.items()]
        if self.kind == "text":
            return '"{}"'.format(re.sub(r'(["\\])', r"\\\1", self.value))
        if self.kind != "call":
            return _quoted(self.value) if self.kind == "name" else self.value
        if _binding(self.value):
            return self.value.join(parts) if len(parts) > 1 else self.value + parts[0]
        return f"{self.value.removesuffix('(')}({','.join(parts)})"


class _Token(NamedTuple):
    kind: str
    text: str
    position: int


def parse(source: str) -> Expression:
    if not isinstance(source, str):
        raise FormulaError(f"A formula is text such as 'edges + triangle', not {type(source).__name__}.")
    if len(source) > MAX_LENGTH:
        raise FormulaError(f"The formula has {len(source):,} characters; the limit is {MAX_LENGTH:,}.")
    parser = _Parser(source)
    expression = parser.expression(0, 0)
    if parser.peek().kind != "end":
        parser.refuse("'+' or the end")
    return expression


class _Parser:
    """Precedence climbing."""

    def __init__(self, source: str) -> None:
        self.source, self.tokens, position = source, [], 0
        while position < len(source) and (match := _TOKEN.match(source, position)):
            if match.lastgroup != "skip":
                self.tokens.append(_Token(str(match.lastgroup), match.group(), position))
            position = match.end()
        self.tokens.append(_Token("end" if position == len(source) else "unknown", "", position))
        self.tokens.reverse()

    def peek(self, ahead: int = 0) -> _Token:
        return self.tokens[max(len(self.tokens) - 1 - ahead, 0)]

    def accept(self, symbol: str) -> bool:
        found = self.peek()[:2] == ("symbol", symbol)
        if found:
            self.tokens.pop()
        return found

    def refuse(self, expected: str) -> NoReturn:
        position = self.peek().position
        rest = self.source[position : position + 30]
        where = f"at character {position + 1}, {rest!r}" if rest else "at its end"
        raise FormulaError(f"Cannot read the formula {where}: expected {expected}.")

    def expression(self, binding: int, depth: int) -> Expression:
        if depth > _MAX_DEPTH:
            raise FormulaError(f"The formula is nested more than {_MAX_DEPTH} levels deep.")
        left = self.operand(depth + 1)
        while (token := self.peek()).kind == "symbol" and token.text != "!" and _binding(token.text) > binding:
            self.tokens.pop()
            symbol = token.text.replace("**", "^")
            right = self.expression(_binding(symbol) - (symbol == "^"), depth + 1)
            # A sum stays flat, so that a long formula is not a deep one.
            is_sum = symbol == "+" and left.is_call("+") and len(left.arguments) > 1
            operands = (*left.arguments, right) if is_sum else (left, right)
            left = left.piped(right) if symbol == "|>" else Expression("call", symbol, operands)
            depth += not is_sum
        return left

    def operand(self, depth: int) -> Expression:
        for symbol, binding in (("~", "~"), ("!", "!"), ("-", "±"), ("+", "±")):
            if self.accept(symbol):
                return Expression("call", symbol, (self.expression(_BINDING[binding], depth),))
        if self.accept("["):
            return self.call("c", "]", depth)
        if self.accept("("):
            group = self.call("c", ")", depth)
            return group._replace(value="(") if len(group.arguments) == 1 and not group.keywords else group
        if self.peek().kind not in ("number", "name", "text"):
            self.refuse("a term, a number or quoted text")
        kind, text, _ = self.tokens.pop()
        if kind == "text":
            return Expression(kind, re.sub(r"\\(.)", r"\1", text[1:-1]))
        if kind == "number":
            is_as_written = len(text) > _LONGEST_NUMBER or text.endswith("L")
            return Expression(kind, text if is_as_written else label(float(text)))
        if text == "function":
            raise FormulaError("A formula cannot define a function. Write an expression, such as ~log(wealth).")
        if _binding(text.strip("`")) or text == "`(`":
            raise FormulaError(f"Write {text.strip('`')} without backquotes.")
        return self.call(text.strip("`"), ")", depth) if self.accept("(") else Expression(kind, text.strip("`"))

    def call(self, name: str, closing: str, depth: int) -> Expression:
        arguments, keywords, places = list[Expression](), list[tuple[str, Expression]](), []
        while not self.accept(closing):
            if self.peek().kind in ("name", "text") and self.peek(1).text == "=":
                key, _ = self.tokens.pop(), self.tokens.pop()
                places.append(len(arguments) + len(keywords))
                keywords.append((key.text.strip("`'\""), self.expression(0, depth)))
            else:
                arguments.append(self.expression(0, depth))
            if not self.accept(",") and self.peek().text != closing:
                self.refuse(f"',' or {closing!r}")
        return Expression("call", name, tuple(arguments), tuple(keywords), tuple(places))
