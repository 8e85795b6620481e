"""How sampling's recall grows with its budget."""

from __future__ import annotations

from itertools import cycle

from matplotlib.ticker import PercentFormatter

from sdn_exact.crosscheck.comparison import CrossCheck
from sdn_exact.views.picture import Picture

# Okabe and Ito's colours, with a marker and a dash each, so that no line is told by its colour alone.
_STYLES = (("#0072B2", "o-"), ("#E69F00", "s-"), ("#009E73", "^--"), ("#D55E00", "D:"), ("#CC79A7", "v-."))


def recall_figure(check: CrossCheck) -> Picture:
    recall, totals, name = check.recall, check.exact_counts, check.reference.atlas.network.name
    figure = Picture(7.6, 3.9, f"What sampling finds on {name}")
    axes, budgets = figure.panel(0.85, 0.05, 4.6, 3.25), [row["samples"] for row in recall]
    for (kind, total), (colour, style) in zip(totals.items(), cycle(_STYLES)):
        if recall[-1][kind] is not None:
            label = f"{kind.replace('_', ' ')} ({total:,})"
            axes.plot(budgets, [row[kind] for row in recall], style, color=colour, fillstyle="none", label=label)
    axes.set(xscale="log", ylim=(-0.03, 1.03), xlabel="sample budget", ylabel="share of the exact answer found")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)
    if axes.lines:
        axes.legend(
            title="exact count", fontsize=9, title_fontsize=9, loc="upper left", bbox_to_anchor=(1, 1), frameon=False
        )
    return figure
