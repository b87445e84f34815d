"""Draws a result as a chart."""

import io
import textwrap
from contextlib import suppress
from datetime import date
from typing import Any

from lambda_function.core.spreadsheets import CONTROL, Rows, width_of, written

MOST_POINTS = {"bar": 40, "pie": 12, "line": 200}
MOST_SERIES = 6
# Paul Tol's "muted" and "bright" colours, which people who are colour-blind can tell apart.
COLOURS = [
    *("#4477aa", "#ee6677", "#228833", "#ccbb44", "#66ccee", "#aa3377"),
    *("#332288", "#44aa99", "#999933", "#882255", "#ddcc77", "#bbbbbb"),
]


class ChartError(Exception):
    """Its text tells the model what to change."""


def chart(kind: str, title: str, names: list[str], rows: Rows, count: int) -> bytes:
    """Return a PNG in a slide's shape. The first column has the labels, and the others numbers."""
    _check(kind, names, rows, count)
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import FontProperties, fontManager
    from noto_cjk_sans_jp_regular import FONT_PATH

    fontManager.addfont(font := str(FONT_PATH))
    style: Any = {
        "font.family": FontProperties(fname=font).get_name(),
        "font.size": 14,
        "text.parse_math": False,  # $5 to $9 is no formula.
        "axes.axisbelow": True,
        "axes.edgecolor": "#999999",
        "axes.spines.top": False,
        "axes.spines.right": False,
        "grid.color": "#e6e6e6",
        "legend.frameon": False,
    }
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(12.8, 7.2), dpi=125, layout="constrained")
        axes = figure.subplots()
        axes.set_prop_cycle(color=COLOURS)
        labels = [_short(written(row[0]) or "–") for row in rows]
        series = [[row[n] for row in rows] for n in range(1, len(names))]
        drawn = {"bar": _bars, "line": _lines, "pie": _pie}[kind](axes, labels, series)
        if len(series) > 1:
            figure.legend(drawn, names[1:], loc="outside lower center", ncols=len(series))
        heading = _short(title or f"{', '.join(names[1:])} / {names[0]}", 70)
        figure.suptitle(heading, x=0.02, ha="left", fontsize=24)
        figure.get_layout_engine().set(w_pad=0.25, h_pad=0.2)  # type: ignore[union-attr,call-arg]
        figure.savefig(file := io.BytesIO(), format="png")
    return file.getvalue()


def _check(kind: str, names: list[str], rows: Rows, count: int) -> None:
    values, most_series = [v for row in rows for v in row[1:]], 1 if kind == "pie" else MOST_SERIES
    if not 0 < count <= MOST_POINTS[kind]:
        raise ChartError(f"A {kind} chart takes 1 to {MOST_POINTS[kind]} rows, not {count:,}.")
    if not 1 < len(names) <= 1 + most_series or any(isinstance(v, str | bytes) for v in values):
        raise ChartError(f"Select a column of labels, and then 1 to {most_series} of numbers.")
    if kind == "pie" and (any((value or 0) < 0 for value in values) or not any(values)):
        raise ChartError("A pie cannot show numbers below zero, or only zeros. Use bars.")


def _short(text: str, most: int = 36) -> str:
    text = " ".join(CONTROL.sub(" ", text).split())
    return text if len(text) <= most else f"{text[: most - 1]}…"


def _figure(number: float | None, _: object = None) -> str:
    if number is None:
        return ""
    return f"{number:,.2f}".rstrip("0").rstrip(".") if abs(number) >= 1 else f"{number:.3g}"


def _bars(axes: Any, labels: list[str], series: list[list[Any]]) -> list[Any]:
    """Many or long labels are read more easily beside bars that lie."""
    lies = len(labels) * max(6, *map(width_of, labels)) > 100
    along, across = (axes.yaxis, axes.xaxis) if lies else (axes.xaxis, axes.yaxis)
    width, drawn = 0.7 / len(series), []
    for number, values in enumerate(series):
        places = [n - 0.35 + width * (number + 0.5) for n in range(len(labels))]
        drawn.append((axes.barh if lies else axes.bar)(places, [v or 0 for v in values], width))
        if len(labels) * len(series) <= (25 if lies else 14):
            axes.bar_label(drawn[-1], [*map(_figure, values)], padding=4, fontsize=13)
    along.set_ticks(range(len(labels)), labels, fontsize=14 if len(labels) < 22 else 9)
    along.set_inverted(lies)
    across.set_major_formatter(_figure)
    across.grid(True)
    axes.margins(**{"x" if lies else "y": 0.1})
    return drawn


def _lines(axes: Any, labels: list[str], series: list[list[Any]]) -> list[Any]:
    places: Any = range(len(labels))
    with suppress(ValueError):  # A month with no rows must not shrink to a day.
        places = [date.fromisoformat(each).toordinal() for each in labels]
    marker = "o" if len(labels) <= 40 else ""
    drawn = [axes.plot(places, values, marker=marker, linewidth=2.5)[0] for values in series]
    ticks, gap = (
        dict[int, str](),
        (max(places) - min(places)) * (max(map(width_of, labels)) + 3) / 110,
    )
    for place, label in sorted(zip(places, labels, strict=True)):
        if all(place - other >= gap for other in ticks):
            ticks[place] = label
    axes.set_xticks([*ticks], [*ticks.values()])
    axes.yaxis.set_major_formatter(_figure)
    axes.yaxis.grid(True)
    return drawn


def _pie(axes: Any, labels: list[str], series: list[list[Any]]) -> list[Any]:
    values = [value or 0 for value in series[0]]
    ring = {"width": 0.45, "edgecolor": "white", "linewidth": 2}
    drawn = axes.pie(values, startangle=90, counterclock=False, wedgeprops=ring)[0]
    lines = [
        f"{textwrap.fill(label, 24)}   {_figure(value)} ({value / sum(values):.0%})"
        for label, value in zip(labels, values, strict=True)
    ]
    axes.legend(drawn, lines, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=17)
    return []
