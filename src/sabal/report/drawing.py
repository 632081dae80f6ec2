"""How every figure looks: a journal's column wide, and readable in grey and by the colour-blind."""

import io
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Concatenate, ParamSpec

import matplotlib as mpl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

Arguments = ParamSpec("Arguments")
# Two hues of Okabe and Ito's palette, with the blue made darker so that the two differ in grey as well.
BLUE, ORANGE, GREY = "#00517f", "#e08a00", "#666"
WIDTH, HEIGHT = 3.4, 2.4  # inches; 86 mm is a column of most journals
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "sabal",
    "pdf.fonttype": 42,  # TrueType, since many publishers refuse Type 3
    "text.parse_math": False,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans", "Verdana"],
    "font.size": 8,
    "lines.linewidth": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.axisbelow": True,
    "grid.color": "#e6e9e6",
    "legend.frameon": False,
}
_METADATA = {"svg": {"Date": None, "Creator": None}, "pdf": {"CreationDate": None, "Creator": None}}


@dataclass(frozen=True)
class Drawing:
    draw: Callable[[Axes], None]

    def rendered(self) -> dict[str, bytes]:
        """By the suffix of its file."""
        with mpl.rc_context(_STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
            warnings.filterwarnings("ignore", "Glyph")  # a browser's own fonts draw the SVG's text
            figure, files = Figure(figsize=(WIDTH, HEIGHT)), {}
            self.draw(figure.add_axes((0.2, 0.18, 0.75, 0.78)))
            for suffix, metadata in _METADATA.items():
                figure.savefig(buffer := io.BytesIO(), format=suffix, metadata=metadata)
                files[suffix] = buffer.getvalue()
        return files


def drawing(draw: Callable[Concatenate[Axes, Arguments], None]) -> Callable[Arguments, Drawing]:
    """Gives a function its axes, once the figure is wanted."""

    @wraps(draw)
    def deferred(*arguments: Arguments.args, **named: Arguments.kwargs) -> Drawing:
        return Drawing(lambda axes: draw(axes, *arguments, **named))

    return deferred


def printable(text: str) -> str:
    """XML has no place for control characters."""
    return "".join(character if character.isprintable() else "\N{REPLACEMENT CHARACTER}" for character in text)
