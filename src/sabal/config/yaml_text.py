"""Reads YAML with every value as it was typed, so that the schema decides what `no`, `007` and `1e-3` are."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from sabal.errors import ConfigError, SabalError

Place = tuple[str | int, ...]
MOST_BYTES = 1_000_000
MOST_VALUES = 100_000  # aliases can multiply a small file
_NOTHING = ("", "~", "null", "Null", "NULL")
_QUOTED_OR_COMMENT = re.compile(r"""(?<!\w)("[^"]*"|'[^']*')|(^|(?<=[ \t]))#.*""")
_ODD_SPACE = "[\u00a0\u2000-\u200b\u202f\u2060\u3000]"  # as web pages and word processors leave them
_ODD_SPACE_AS_SYNTAX = re.compile(rf"(?:^|(?<=[ :,\[\]{{}}-])){_ODD_SPACE}|{_ODD_SPACE}(?=[ :,#\]}}]|$)")


class Unquoted(str):
    """Text that stood without quotes, and so may mean a number or a truth value."""


def as_meant(value: Any) -> Any:
    """Types for values that no schema describes, by the rules of YAML 1.2."""
    if isinstance(value, dict):
        return {str(key): as_meant(item) for key, item in value.items()}
    if isinstance(value, list):
        return [as_meant(item) for item in value]
    if not isinstance(value, Unquoted):
        return value
    if value.lower() in ("true", "false"):
        return value.lower() == "true"
    if re.fullmatch(r"[-+]?\d+", value):
        return int(value)
    if re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", value):
        return float(value)
    return None if value in _NOTHING else str(value)


@dataclass
class Document:
    """A YAML file that can say on which line each of its values stands."""

    path: Path
    _lines: dict[Place, int] = field(default_factory=dict)
    _values: int = 0

    def read(self) -> Any:
        try:
            if self.path.stat().st_size > MOST_BYTES:
                raise self.mistake((), f"larger than {MOST_BYTES:,} bytes; is this the config?")
            content = self.path.read_bytes()
            self._refuse_odd_spaces(yaml.reader.Reader(content).buffer.strip("\ufeff\0"))
            root = yaml.compose(content, yaml.BaseLoader)
            return None if root is None else self._convert(root, ())
        except FileNotFoundError:
            advice = "go to a study's folder, make one with `sabal init`, or name the config with --configfile"
            raise self.mistake((), f"not in {self.path.parent}; {advice}") from None
        except OSError as error:
            raise self.mistake((), f"{error.strerror}; name the config with --configfile") from None
        except yaml.MarkedYAMLError as error:
            raise SabalError(f"{self.path.name}:{_describe(error)}") from None
        except yaml.YAMLError:
            raise self.mistake((), "not UTF-8 text; save it as plain text in UTF-8") from None
        except RecursionError:
            raise self.mistake((), "a value contains itself, or is nested too deeply") from None

    def mistake(self, place: Sequence[str | int], message: str) -> SabalError:
        nearest = (tuple(place[:length]) for length in range(len(place), 0, -1))
        line = next((f":{self._lines[known]}" for known in nearest if known in self._lines), "")
        dotted = ".".join(str(part) for part in place if isinstance(part, str))
        return SabalError(": ".join(filter(None, [f"{self.path.name}{line}", dotted, message])))

    @contextmanager
    def placing_mistakes(self, *place: str) -> Iterator[None]:
        try:
            yield
        except ConfigError as mistake:
            raise self.mistake((*place, *mistake.place), str(mistake)) from None

    def _refuse_odd_spaces(self, text: str) -> None:
        """YAML takes them for letters, and would blame something else. Inside a name they may be meant."""
        for number, line in enumerate(text.splitlines(), 1):
            if found := _ODD_SPACE_AS_SYNTAX.search(_QUOTED_OR_COMMENT.sub(lambda part: "x" * len(part[0]), line)):
                kind = unicodedata.name(found[0]).lower()
                raise SabalError(
                    f"{self.path.name}:{number}: character {found.start() + 1} is a {kind}, as text copied from a "
                    "web page or a document may have; replace each with a plain space"
                )

    def _convert(self, node: yaml.Node, place: Place) -> Any:
        self._values += 1
        if self._values > MOST_VALUES:
            raise self.mistake((), f"holds more than {MOST_VALUES:,} values")
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else Unquoted(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self._convert(item, (*place, index)) for index, item in enumerate(node.value)]
        inherited: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, value_node in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise self.mistake(place, "expected a name before the colon; put text with braces in quotes")
            here = (*place, key.value)
            earlier = self._lines.get(here)
            self._lines[here] = key.start_mark.line + 1
            if key.value in own:
                raise self.mistake(here, f"already given on line {earlier}; remove or rename one of the two")
            value = self._convert(value_node, here)
            if key.value == "<<":
                for base in reversed(value if isinstance(value, list) else [value]):
                    if not isinstance(base, dict):
                        raise self.mistake(here, "expected an alias of settings, like *base")
                    inherited |= base
            else:
                own[key.value] = None if isinstance(value, Unquoted) and value in _NOTHING else value
        return inherited | own


def _describe(error: yaml.MarkedYAMLError) -> str:
    problem = error.problem or ""
    mark = error.problem_mark or error.context_mark
    if r"'\t'" in problem:
        advice = "use spaces, not tabs"
    elif "escape" in problem:
        advice = "put text with backslashes in single quotes"
    else:
        advice = "check the indentation, brackets and quotes here and on the line above"
    return f"{mark.line + 1 if mark else 1}: not valid YAML ({problem}); {advice}"
