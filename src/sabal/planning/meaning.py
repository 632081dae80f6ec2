"""A hash of what Python source does. Comments, layout, docstrings and the words of messages are no part of it."""

import ast
from functools import cache

from sabal.files import key_of

_SPEAKING = {"print", "warn", "debug", "info", "warning", "error"}
_NEVER_RUN = {"ctx", "kind", "type_comment", "type_ignores"}
_ANNOTATIONS = {"annotation", "returns"}


@cache
def meaning_of(source: bytes, is_sabals: bool = False) -> str:
    """The same under every version of Python. Of sabal's own source we know two things more.

    Its annotations decide nothing, and any text with a space in it is for people.
    """
    ignored = _NEVER_RUN | _ANNOTATIONS if is_sabals else _NEVER_RUN
    words: list[str] = []

    def visit(node: object, is_message: bool) -> None:
        if isinstance(node, list):
            for item in node:
                visit(item, is_message)
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            if node.value and not is_message and not (is_sabals and " " in node.value):
                words.append(repr(node.value))
        elif not isinstance(node, ast.AST):
            words.append(repr(node))
        elif not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)):
            is_message = is_message or _is_message(node)
            words.append(type(node).__name__)
            for name, value in ast.iter_fields(node):
                if name not in ignored and value is not None and value != []:
                    words.append(name)
                    visit(value, is_message or (isinstance(node, ast.Assert) and name == "msg"))
            words.append(")")

    try:
        visit(ast.parse(source), False)
    except (SyntaxError, ValueError):  # not Python's source, such as a compiled extension
        return key_of(source)
    return key_of(" ".join(words).encode(errors="backslashreplace"))


def _is_message(node: ast.AST) -> bool:
    if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
        return getattr(call.func, "attr", getattr(call.func, "id", "")) in _SPEAKING
    return isinstance(node, ast.Raise)
