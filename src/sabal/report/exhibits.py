"""The figures, tables and texts of a page, each of which also becomes files below results/."""

import re
from dataclasses import dataclass
from pathlib import Path
from zipfile import ZipFile

from sabal.files import replacing
from sabal.report.drawing import Drawing
from sabal.report.latex import as_latex
from sabal.report.pictures import data_url
from sabal.report.table import Table

_LONGEST_STEM = 150  # bytes
_KINDS = {
    "svg": ("SVG", "image/svg+xml"),
    "pdf": ("PDF", "application/pdf"),
    "csv": ("CSV", "text/csv"),
    "tex": ("LaTeX", "text/plain"),
    "txt": ("text", "text/plain"),
    "bib": ("BibTeX", "text/plain"),
}


@dataclass(frozen=True)
class Saved:
    kind: str  # in words
    name: str
    url: str


class Exhibits:
    def __init__(self) -> None:
        self._files: dict[str, bytes] = {}
        self._stems: set[str] = set()

    def figure(self, name: str, drawing: Drawing) -> list[Saved]:
        """The SVG comes first."""
        return self._add("figures", name, drawing.rendered())

    def table(self, table: Table) -> list[Saved]:
        """The mark at the CSV file's start tells a spreadsheet its encoding."""
        text = table.as_csv()
        return self.texts("tables", table.name, csv=text if text.isascii() else f"\ufeff{text}", tex=as_latex(table))

    def texts(self, folder: str, name: str, **texts: str) -> list[Saved]:
        return self._add(folder, name, {kind: text.encode(errors="backslashreplace") for kind, text in texts.items()})

    def write(self, archive: Path) -> None:
        """As one file, since a cluster's disks are slow with many."""
        with replacing(archive) as partial, ZipFile(partial, "w") as packed:
            for name, content in self._files.items():
                packed.writestr(name, content)

    def _add(self, folder: str, name: str, contents: dict[str, bytes]) -> list[Saved]:
        """A file's name has nothing that LaTeX or a shell would mind, and differs from the others in any case."""
        plain = re.sub(r"[\W_]+", "-", name).encode()[:_LONGEST_STEM].decode(errors="ignore").strip("-")
        stem, number = plain, 1
        while f"{folder}/{stem}".casefold() in self._stems:
            stem = f"{plain}-{(number := number + 1)}"
        self._stems.add(f"{folder}/{stem}".casefold())
        self._files |= {f"{folder}/{stem}.{suffix}": content for suffix, content in contents.items()}
        return [
            Saved(_KINDS[suffix][0], f"{stem}.{suffix}", data_url(content, _KINDS[suffix][1]))
            for suffix, content in contents.items()
        ]
