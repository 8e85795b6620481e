"""Base classes that give results a notebook display, a table and a picture.

They hold no rendering: `sdn_exact.views` registers its functions here, so that nothing below it imports it.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

    from sdn_exact.runtime.files import PathLike

View = Literal["notebook", "dataframe", "plot", "page", "assessment page"]

_views: dict[View, Callable[..., Any]] = {}


def register(view: View, render: Callable[..., Any]) -> None:
    _views[view] = render


def render(view: View, result: object, *arguments: Any, **settings: Any) -> Any:
    return _views[view](result, *arguments, **settings)


class Displayed:
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        return render("notebook", self)


class Tabular(Displayed):
    def to_dataframe(self, *args: Any, **settings: Any) -> DataFrame:
        """Return the result as a table. It needs the `pandas` extra.

        Parameters
        ----------
        *args, **settings
            Which table, where a result has several. The manual's page on exploring lists them.

        Returns
        -------
        pandas.DataFrame
        """
        return render("dataframe", self, *args, **settings)


class Drawable(Displayed):
    def plot(self, path: PathLike | None = None, **settings: Any) -> Figure:
        """Draw the result.

        Parameters
        ----------
        path : str or path, optional
            A .png, .svg or .pdf file to write it to.
        **settings
            Such as `inputs`, `domain`, `through`, `title`, `ax` and `timeout`. The manual's page on exploring has all.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return render("plot", self, path, **settings)
