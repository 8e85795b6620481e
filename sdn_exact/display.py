"""Base classes that give results their notebook display, tables and pictures. The views load on first use."""

from typing import Any

from sdn_exact.files import PathLike


class Displayed:
    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        from sdn_exact.views.notebook import bundle

        return bundle(self)


class Tabular(Displayed):
    def to_dataframe(self, *args: Any, **settings: Any) -> Any:
        from sdn_exact.views.frames import to_dataframe

        return to_dataframe(self, *args, **settings)


class Drawable(Displayed):
    def plot(self, path: PathLike | None = None, **settings: Any) -> Any:
        from sdn_exact.views.plots import plot

        return plot(self, path, **settings)
