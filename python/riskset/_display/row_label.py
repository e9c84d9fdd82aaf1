"""The name of a row of numbers at risk. Importing this needs matplotlib."""

from __future__ import annotations

from typing import Any

from matplotlib.colors import same_color
from matplotlib.lines import Line2D
from matplotlib.text import Annotation


class RowLabel(Annotation):
    """It reads as the legend's entry of its colour, so relabelling a curve relabels its row."""

    def __init__(self, text: str, follows_legend: bool, **options: Any) -> None:
        self._follows_legend = follows_legend
        super().__init__(text, **options)

    def get_text(self) -> str:
        legend = self.axes.get_legend() if self._follows_legend and self.axes else None
        entries = zip(legend.legend_handles, legend.get_texts(), strict=True) if legend else ()
        for handle, text in entries:
            if isinstance(handle, Line2D) and same_color(handle.get_color(), self.get_color()):
                return str(text.get_text())
        return super().get_text()
