"""A table as a LaTeX `tabular`, which needs no package."""

from sabal.report.table import Cell, Table

_ESCAPES = {character: f"\\{character}" for character in "#$%&_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "'": r"\textquotesingle{}",
    "`": r"\textasciigrave{}",
    "-": "-{}",  # two would become a dash
    "[": "{[}",  # these two would belong to the \\ of the row before
    "*": "{*}",
}
_IN_EVERY_FONT = set("²×–“”†‡°") | set(map(chr, range(0xC0, 0x100))) - set("ðÐþÞ")
_ANY_CHARACTER = r"""% XeLaTeX prints any character of your font. pdfLaTeX prints the code of one that it lacks.
\providecommand{\anychar}[2]{\ifdefined\Umathcode#1\else\ifcsname u8:\detokenize{#1}\endcsname
  {\fontencoding{T1}\selectfont#1}\else[U+#2]\fi\fi}%"""


def as_latex(table: Table) -> str:
    columns = table.saved_columns()
    heading, *rows = (
        " & ".join(row) + r" \\"
        for row in zip(*([escaped(column.title), *map(_cell, cells)] for column, cells in columns), strict=True)
    )
    body, footer = rows[: len(table.rows)], rows[len(table.rows) :]
    lines = [
        rf"\begin{{tabular}}{{{''.join('l' if column.is_text else 'r' for column, _ in columns)}}}",
        *(line for part in ([heading], body, footer) if part for line in (r"\hline", *part)),
        r"\hline",
        r"\end{tabular}",
    ]
    definitions = [_ANY_CHARACTER] if any(r"\anychar" in line for line in lines) else []
    return "\n".join([f"% {escaped(table.caption)}", *definitions, *lines, ""])


def escaped(text: str) -> str:
    return "".join(map(_character, " ".join(text.split())))


def _character(character: str) -> str:
    if not character.isprintable():
        return f"{{[}}U+{ord(character):04X}]"
    if character.isascii() or character in _IN_EVERY_FONT:
        return _ESCAPES.get(character, character)
    return rf"\anychar{{{character}}}{{{ord(character):04X}}}"


def _cell(cell: Cell) -> str:
    return escaped(cell.plain + (f" ({cell.note})" if cell.note else ""))
