"""What a network is, and whether a verdict on it is within reach."""

from __future__ import annotations

import random
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any

from sdn_exact.analysis.forecast import Forecast, Outlook, forecast, listing_outlook, rounded
from sdn_exact.analysis.verdict_forecast import VerdictForecast, forecast_verdict
from sdn_exact.atlas.building import forms_on
from sdn_exact.errors import OptionError
from sdn_exact.model.categories import Choices
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Affine, Network
from sdn_exact.model.numbers import Number, counted
from sdn_exact.model.provenance import provenance
from sdn_exact.model.sparse import Entries
from sdn_exact.model.thresholds import Thresholds
from sdn_exact.model.wording import printable
from sdn_exact.runtime.display import Displayed

_LISTED = 12
_SECONDS_A_YEAR = 365 * 86_400
_LISTING = {
    "quick": "Listing them takes seconds to a few minutes.",
    "long": "Listing them may take from minutes to hours.",
    "out_of_reach": "Listing them is out of reach.",
    "unknown": "The search is slow on this network, and listing them may be out of reach.",
}
_METHODS = {
    "regions": "lists the regions",
    "peaks": "searches each class's peaks, with no list of regions",
    "cells": "cuts the regions into convex cells",
}
_ANSWERS = {
    "quick": "is within reach",
    "long": "is within reach, but slow",
    "out_of_reach": "is out of reach",
    "unknown": "is probably out of reach",
}


@dataclass(frozen=True, repr=False)
class Description(Displayed):
    """The result of `info`.

    Attributes
    ----------
    network : Network
    domain : Domain or None
    forecast : Forecast or None
        The regions of the domain; or of one slice, if it has one-hot groups. None without a box that has a free input,
        and for a network that is too large to probe.
    verdict_forecast : VerdictForecast or None
        How `verify` would answer about islands. None without a box that has a free input.
    """

    network: Network
    domain: Domain | None
    forecast: Forecast | None
    verdict_forecast: VerdictForecast | None = None

    @property
    def outlook(self) -> Outlook | None:
        """Whether listing the regions is within reach; None if there is nothing to search."""
        return None if self.verdict_forecast is None else listing_outlook(self.forecast, len(self._free))

    @property
    def advice(self) -> list[str]:
        """What to try, where a default run is slow or cannot give `robust`."""
        if self.domain is None:
            return ["Give a domain for a forecast: --lower and --upper, --domain FILE or --data FILE."]
        verdict, free, tips = self.verdict_forecast, self._free, []
        if verdict is None or (verdict.outlook == "quick" and verdict.protrusions):
            return []
        if verdict.outlook in ("quick", "long") and not verdict.protrusions:
            tips.append("Ask about islands alone: verify --ratio 0. Protrusions may stay undecided here.")
        if verdict.outlook == "long":
            tips.append("Give --timeout: without one, the search for islands may end before it is complete.")
        if verdict.outlook != "quick":
            tips.append("Look for islands for a while: verify --ratio 0 --timeout 60 reports any that it has proved.")
            if verdict.slices > 1:
                tips.append("Choose a category of some one-hot groups: --fix COLUMN=CATEGORY.")
            tips.append("Narrow the domain: --range NAME=A:B, or --around POINT --within 1%.")
            tips.append("Ask about one property with `sdn-exact prove`.")
        if len(free) > 2:
            tips.append(f"Take a slice for a whole verdict and a map: --around POINT --free {free[0]},{free[1]}.")
        return tips

    @property
    def layers(self) -> list[dict[str, Any]]:
        """The hidden layers, and then the outputs."""
        activations = [*(str(layer.activation) for layer in self.network.layers), None]
        return [
            {"neurons": stage.affine.width, "activation": activation, "reads": self._sources(stage.affine)}
            for stage, activation in zip(self.network.stages, activations)
        ]

    def to_json(self) -> dict[str, Any]:
        """Return what `sdn-exact info --json` prints."""
        network = self.network
        return provenance(network, self.domain or Domain(0, 0)) | {
            "domain": self.domain and self.domain.to_json(),
            "stored_domain": network.domain and network.domain.to_json(),
            "inputs": network.inputs,
            "input_names": self._input_names,
            "columns": [
                {"name": column.name, "inputs": column.inputs, "categories": column.categories}
                for column in self._columns
            ],
            "outputs": network.outputs,
            "classes": network.classes,
            "layers": self.layers,
            "continuous": network.continuous,
            "dropped": network.dropped,
            "forecast": self.forecast and asdict(self.forecast),
            "outlook": self.outlook,
            "verdict_forecast": self.verdict_forecast and asdict(self.verdict_forecast),
            "advice": self.advice,
        }

    @property
    def rows(self) -> list[tuple[str, str]]:
        """The summary's titles and texts."""
        network = self.network
        *hidden, last = self.layers
        rows = [("Network", f"{network.name} ({network.dtype}, hash {network.hash[:12]})")]
        rows.append(("Inputs", f"{network.inputs:,}{self._inputs_text}"))
        for index, layer in enumerate(hidden):
            text = f"{counted(layer['neurons'], 'neuron')}, {layer['activation']}"
            rows.append((f"Layer {index}", text + _wiring(layer["reads"], index)))
        rows.append(("Outputs", f"{network.outputs:,}{_wiring(last['reads'], len(hidden))}"))
        rows.append(("Classes", f"{network.classes:,}{_listed(network.class_names)}; {network.decision_rule}"))
        rows += [("Caveat", caveat) for caveat in network.caveats]
        rows.append(("Stored domain", str(network.domain or "none")))
        if self.domain is not None:
            if self.domain != network.domain:
                rows.append(("Domain", str(self.domain)))
            rows += self._forecast_rows(self.domain)
        return rows + [("Try", tip) for tip in self.advice]

    def __repr__(self) -> str:
        return "\n".join(f"{title:<14} {text}" for title, text in self.rows)

    @property
    def _input_names(self) -> tuple[str, ...] | None:
        return self.domain.names if self.domain else self.network.input_names

    @property
    def _columns(self) -> tuple[Column, ...]:
        return self.network.columns or (self.domain.columns if self.domain else ())

    @property
    def _inputs_text(self) -> str:
        if not any(column.categories for column in self._columns):
            return _listed(self._input_names)
        read = [(printable(column.name), len(column.categories)) for column in self._columns if column.inputs]
        names = tuple(f"{name} ({count} categories)" if count else name for name, count in read)
        return f", from {counted(len(read), 'column')}{_listed(names)}"

    def _sources(self, affine: Affine) -> list[str]:
        ends = (0, *self.network.first_signals)
        spans = [(max(a, affine.start) - affine.start, min(b, affine.stop) - affine.start) for a, b in pairwise(ends)]
        columns = Entries.of(affine.matrix).columns
        read = [n for n, (a, b) in enumerate(spans) if ((a <= columns) & (columns < b)).any()]
        return [f"layer {n - 1}" if n else "inputs" for n in read]

    @property
    def _free(self) -> tuple[int, ...]:
        """The inputs that are free once the categories are chosen."""
        return () if self.domain is None else Choices(self.domain).free

    def _forecast_rows(self, domain: Domain) -> list[tuple[str, str]]:
        if domain.constraints:
            text = "Regions are listed on a box, so linear constraints are for `prove` and `lipschitz` alone."
            return [("Forecast", text)]
        if self.verdict_forecast is None:
            fixed = "is fixed or is a category" if domain.free else "is fixed"
            return [("Forecast", f"Every input {fixed}, so there is nothing to search.")]
        return [("Forecast", self._regions_text(domain)), ("Verdict", _verdict_text(self.verdict_forecast))]

    def _regions_text(self, domain: Domain) -> str:
        where, slices = counted(len(self._free), "free input"), Choices(domain).count
        if self.forecast is None:
            return f"The network is too large to probe with {where}."
        if slices > 1:
            where += f", in one of {slices:,} choices of categories"
        count = counted(self.forecast.regions, "region")
        phrases = {
            "counted": count,
            "estimated": f"Roughly {count} (an estimate)",
            "at_least": f"Probably over {count}",
        }
        return f"{phrases[self.forecast.kind]} in {where}. {_LISTING[listing_outlook(self.forecast, len(self._free))]}"


def _verdict_text(verdict: VerdictForecast) -> str:
    answer = "a whole verdict" if verdict.protrusions else "a complete answer about islands"
    method = _METHODS[verdict.method] + (", in each slice" if verdict.slices > 1 else "")
    duration = "" if verdict.seconds is None else f" ({_duration_text(verdict.seconds)} on one core)"
    return f"`verify` {method}. By an estimate, {answer} {_ANSWERS[verdict.outlook]}{duration}."


def _duration_text(seconds: float) -> str:
    if seconds > _SECONDS_A_YEAR:
        return "years"
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if seconds >= 2 * length:
            return f"roughly {counted(int(rounded(seconds / length, 1)), unit)}"
    return f"roughly {seconds:.0f} seconds" if seconds >= 10 else "seconds"


def info(network: Network, domain: Domain | None = None, radius: Number = "4%") -> Description:
    """Describe a network, and forecast in a few seconds how many regions it has and how `verify` would fare.

    Parameters
    ----------
    network : Network
    domain : Domain, optional
        Default: the one stored in the network. With neither, there is no forecast.
    radius : number or str, default "4%"
        As for `verify`.

    Returns
    -------
    Description

    Examples
    --------
    >>> description = sx.info(sx.example())
    >>> description.forecast, description.outlook
    (Forecast(regions=89, kind='counted'), 'quick')
    >>> description.verdict_forecast.method, description.verdict_forecast.outlook
    ('regions', 'quick')
    """
    if not isinstance(network, Network):
        raise OptionError(f"This is a {type(network).__name__}, not a Network. Make one with load or from_torch.")
    thresholds = Thresholds.read(radius, 0)
    box = None if domain is None and network.domain is None else network.box(domain)
    if box is None or box.constraints or not (choices := Choices(box)).free:
        return Description(network, box, None)
    one_slice = choices.slice(tuple(map(random.Random(0).choice, choices.options))).relaxed()
    regions = forecast(network, one_slice)
    verdict = forecast_verdict(forms_on(network, one_slice), regions, choices.count, thresholds)
    return Description(network, box, regions, verdict)


def _listed(names: tuple[str, ...] | None) -> str:
    if not names:
        return ""
    return ": " + ", ".join(names if len(names) <= _LISTED else [*names[:_LISTED], "…"])


def _wiring(sources: list[str], index: int) -> str:
    """Mention what a layer reads only if that is not just the layer before it."""
    plain = sources == [f"layer {index - 1}" if index else "inputs"]
    return "" if plain else f"; reads {', '.join(sources) or 'nothing'}"
