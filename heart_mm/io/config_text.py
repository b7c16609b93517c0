"""A config as MMEngine prints it into a checkpoint or a log, parsed and never run."""

import ast
from typing import Any


class Code(str):
    """The text of a value that is not plain data."""


def parse_config(text: str) -> dict[str, Any]:
    """Empty if the text is no config."""
    try:
        lines = (x for x in ast.parse(text).body if isinstance(x, ast.Assign))
        return {ast.unparse(line.targets[0]): _literal(line.value) for line in lines}
    except SyntaxError, ValueError, TypeError, RecursionError, MemoryError:
        return {}


def _literal(node: ast.expr) -> Any:
    """`ast.literal_eval` that also reads `dict(...)`, and gives lists for tuples."""
    if isinstance(node, ast.Call) and ast.unparse(node.func) == 'dict':
        named = {keyword.arg: _literal(keyword.value) for keyword in node.keywords}
        return dict(*map(_literal, node.args)) | named
    if isinstance(node, ast.Dict):
        return {_literal(k): _literal(v) for k, v in zip(node.keys, node.values, strict=True) if k}
    if isinstance(node, ast.List | ast.Tuple):
        return [_literal(item) for item in node.elts]
    try:
        return ast.literal_eval(node)
    except ValueError:
        return Code(ast.unparse(node))
