"""The report's plots, as SVG in data addresses."""

import base64
import io
from collections.abc import Mapping, Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from hoi_backend.labelstudio.responses import Answer
from hoi_backend.study.measures import CONDITIONS, Behaviour, Comparison

CONDITION_COLOURS = ("#57606a", "#0969da")
ANSWER_COLOURS = {
    Answer.ACCEPTED: "#0969da",
    Answer.LATER_CORRECTED: "#8250df",
    Answer.EDITED: "#d4a72c",
    Answer.REJECTED: "#bc4c00",
    Answer.UNTOUCHED: "#d0d7de",
}
WIDTH, PANELS_A_ROW = 9.0, 4


def paired_plot(comparisons: Sequence[Comparison], same_scale: bool = False) -> str | None:
    """A panel for each measure: a bar at each condition's mean, and a line for each participant."""
    if not (shown := [comparison for comparison in comparisons if comparison.values.count().any()]):
        return None
    rows = -(-len(shown) // PANELS_A_ROW)
    figure = Figure((WIDTH, 2.3 * rows), layout="constrained")
    for number, comparison in enumerate(shown, 1):
        like = figure.axes[0] if same_scale and figure.axes else None
        axes = _plain(figure.add_subplot(rows, PANELS_A_ROW, number, sharey=like))
        axes.bar(CONDITIONS, comparison.values.mean().fillna(0), 0.6, color=CONDITION_COLOURS, alpha=0.35)
        axes.plot(CONDITIONS, comparison.values.to_numpy().T, "o-", color="#24292f", alpha=0.6, lw=0.8, ms=3)
        axes.set_title(comparison.name, fontsize=10)
    return _address(figure)


def answers_plot(groups: Mapping[str, Behaviour]) -> str | None:
    """A bar for each group of suggestions, divided by answer."""
    if not groups:
        return None
    figure = Figure((WIDTH, 1 + 0.28 * len(groups)), layout="constrained")
    axes, left = _plain(figure.add_subplot()), [0.0] * len(groups)
    for answer, colour in ANSWER_COLOURS.items():
        shares = [behaviour.answered(answer).percent or 0 for behaviour in groups.values()]
        axes.barh(list(groups), shares, left=left, color=colour, label=answer.replace("_", " "))
        left = [before + share for before, share in zip(left, shares, strict=True)]
    axes.set(xlim=(0, 100), ylim=(len(groups) - 0.5, -0.5), xlabel="% of suggestions")
    figure.legend(loc="outside upper center", ncols=len(ANSWER_COLOURS), frameon=False, fontsize=9)
    return _address(figure)


def _plain(axes: Axes) -> Axes:
    axes.spines[["top", "right"]].set_visible(False)
    axes.tick_params(labelsize=9)
    return axes


def _address(figure: Figure) -> str:
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(svg.getvalue()).decode()
