import ast
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "bergm_jax"
OF_LIBRARIES = {"_replace", "_fields", "_asdict", "_make", "_exit"}


def test_no_package_reads_a_private_attribute_of_an_object_from_another():
    defined, read = defaultdict(set), defaultdict(set)
    for path in SOURCE.rglob("*.py"):
        package = path.relative_to(SOURCE).parts[0]
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.FunctionDef):
                defined[package].add(node.name)
            elif isinstance(node, ast.AnnAssign):
                defined[package].add(ast.unparse(node.target))
            elif isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
                defined[package].add(node.attr)
            elif isinstance(node, ast.Attribute) and ast.unparse(node.value) not in ("self", "super()"):
                read[package].add(node.attr)
    foreign = {(package, name) for package in read for name in read[package] - defined[package] - OF_LIBRARIES}
    assert {(package, name) for package, name in foreign if name[0] == "_" != name[1]} == set()
