"""All rendering: notebook displays, DataFrames, plots and the offline page. Each part loads on first use."""

from typing import Any

from sdn_exact.runtime.display import register


def _notebook(result: Any) -> Any:
    from sdn_exact.views.notebook import bundle

    return bundle(result)


def _dataframe(result: Any, *arguments: Any, **settings: Any) -> Any:
    from sdn_exact.views.frames import to_dataframe

    return to_dataframe(result, *arguments, **settings)


def _plot(result: Any, *arguments: Any, **settings: Any) -> Any:
    from sdn_exact.views.plots import plot

    return plot(result, *arguments, **settings)


def _page(report: Any, *arguments: Any, **settings: Any) -> None:
    from sdn_exact.views.page import write_html

    write_html(report, *arguments, **settings)


def _assessment_page(assessment: Any, path: Any) -> None:
    from sdn_exact.views.assessment_page import write_html

    write_html(assessment, path)


register("notebook", _notebook)
register("dataframe", _dataframe)
register("plot", _plot)
register("page", _page)
register("assessment page", _assessment_page)
