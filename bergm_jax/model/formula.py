"""From a formula's text to its terms."""

from collections import Counter
from collections.abc import Iterator

from bergm_jax.errors import BergmError, FormulaError, IdentificationError
from bergm_jax.network import Network
from bergm_jax.terms import Block, build_term
from bergm_jax.terms.arguments import check_width
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.values import evaluate


def build_blocks(formula: str, network: Network) -> list[tuple[str, Block]]:
    """Each term's name in the formula, and what it stands for."""
    expression = parse(formula)
    if expression.is_call("~"):
        expression = expression.arguments[-1]
    blocks: list[tuple[str, Block]] = []
    for summand in _summands(expression):
        if summand.is_call("offset") and len(summand.arguments) == 1:
            blocks += [(term.value, _offset(_build(term, network))) for term in _summands(summand.arguments[0])]
        else:
            blocks.append((summand.value, _build(summand, network)))
        check_width(sum(len(block.names) for _, block in blocks))
    name, times = Counter(name for _, block in blocks for name in block.names).most_common(1)[0]
    if times > 1:
        raise IdentificationError(f"{name} is in the formula {times} times. Keep one.")
    return blocks


def _offset(block: Block) -> Block:
    curve = block.curve and block.curve._replace(names=[f"offset({name})" for name in block.curve.names])
    return block._replace(names=[f"offset({name})" for name in block.names], curve=curve, offset=True)


def _summands(expression: Expression) -> Iterator[Expression]:
    if expression.is_call("+", "("):
        for argument in expression.arguments:
            yield from _summands(argument)
    else:
        yield expression


def _build(term: Expression, network: Network) -> Block:
    if term.kind not in ("name", "call") or not term.value[0].isalpha():
        raise FormulaError(f"{term} is not a term. A formula is a sum of terms, such as edges + nodematch('Grade').")
    try:
        arguments = [evaluate(argument) for argument in term.arguments]
        return build_term(term.value, network, arguments, {key: evaluate(value) for key, value in term.keywords})
    except BergmError as error:
        raise type(error)(f"{term}: {error}") from None
