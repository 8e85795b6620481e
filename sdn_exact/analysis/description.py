"""What a network is, and whether a full run on it is within reach."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Literal

from sdn_exact.analysis.forecast import Forecast, forecast
from sdn_exact.errors import OptionError
from sdn_exact.geometry.region_complex import MEASURED_INPUTS
from sdn_exact.geometry.state import Limits
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Affine, Network
from sdn_exact.model.numbers import counted
from sdn_exact.model.provenance import provenance
from sdn_exact.runtime.display import Displayed

_QUICK_WORK = 2_000_000  # regions × inputs, as for 125,000 regions of 16 inputs
_LISTED = 12
_OUTLOOKS = {
    "quick": "A full run is within reach: expect seconds to a few minutes.",
    "long": "Listing them is within reach, but may take from minutes to hours.",
    "out_of_reach": "A full run is out of reach.",
    "unknown": "The search is slow on this network, and a full run may be out of reach.",
}


@dataclass(frozen=True, repr=False)
class Description(Displayed):
    """The result of `info`.

    Attributes
    ----------
    network : Network
    domain : Domain or None
    forecast : Forecast or None
        None without a box that has a free input, and for a network that is too large to probe.
    """

    network: Network
    domain: Domain | None
    forecast: Forecast | None

    @property
    def outlook(self) -> Literal["quick", "long", "out_of_reach", "unknown"] | None:
        """Whether a full run is within reach; None if there is nothing to search."""
        if self.domain is None or not self.domain.free or self.domain.constraints:
            return None
        if self.forecast is None or self.forecast.regions > Limits().regions:
            return "out_of_reach"
        if self.forecast.kind == "at_least":
            return "unknown"
        return "quick" if self.forecast.regions * max(len(self.domain.free), 16) <= _QUICK_WORK else "long"

    @property
    def advice(self) -> list[str]:
        """What to try, where a full run is slow or cannot give `robust`."""
        if self.domain is None:
            return ["Give a domain for a forecast: --lower and --upper, --domain FILE or --data FILE."]
        free, tips = self.domain.free, []
        if self.outlook not in (None, "quick"):
            if len(free) > 2:
                tips.append(f"Take a slice through one input: --around POINT --free {free[0]},{free[1]}.")
            tips.append("Narrow the domain: --range NAME=A:B, or --around POINT --within 1%.")
            tips.append("Look for findings for a while: verify --timeout 60 reports all that is proved by then.")
            tips.append("Ask about one property with `sdn-exact prove`, which need not list every region.")
        if len(free) > MEASURED_INPUTS and self.outlook in ("quick", "long"):
            tips.append(f"With more than {MEASURED_INPUTS} free inputs, `robust` needs --ratio 0: islands alone.")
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
            "outputs": network.outputs,
            "classes": network.classes,
            "layers": self.layers,
            "continuous": network.continuous,
            "dropped": network.dropped,
            "forecast": self.forecast and asdict(self.forecast),
            "outlook": self.outlook,
            "advice": self.advice,
        }

    @property
    def rows(self) -> list[tuple[str, str]]:
        """The summary's titles and texts."""
        network = self.network
        *hidden, last = self.layers
        rows = [("Network", f"{network.name} ({network.dtype}, hash {network.hash[:12]})")]
        rows.append(("Inputs", f"{network.inputs:,}{_listed(self._input_names)}"))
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
            rows.append(("Forecast", self._forecast_text()))
        return rows + [("Try", tip) for tip in self.advice]

    def __repr__(self) -> str:
        return "\n".join(f"{title:<14} {text}" for title, text in self.rows)

    @property
    def _input_names(self) -> tuple[str, ...] | None:
        return self.domain.names if self.domain else self.network.input_names

    def _sources(self, affine: Affine) -> list[str]:
        ends = (0, *self.network.first_signals)
        spans = [(max(a, affine.start) - affine.start, min(b, affine.stop) - affine.start) for a, b in pairwise(ends)]
        read = [n for n, (a, b) in enumerate(spans) if a < b and affine.matrix.numerators[:, a:b].any()]
        return [f"layer {n - 1}" if n else "inputs" for n in read]

    def _forecast_text(self) -> str:
        if self.domain is not None and self.domain.constraints:
            return "Regions are listed on a box, so linear constraints are for `prove` and `lipschitz` alone."
        if self.domain is None or self.outlook is None:
            return "Every input is fixed, so there is nothing to search."
        free = counted(len(self.domain.free), "free input")
        if self.forecast is None:
            return f"The network is too large to probe with {free}. {_OUTLOOKS[self.outlook]}"
        count = counted(self.forecast.regions, "region")
        phrases = {
            "counted": count,
            "estimated": f"Roughly {count} (an estimate)",
            "at_least": f"Probably over {count}",
        }
        return f"{phrases[self.forecast.kind]} in {free}. {_OUTLOOKS[self.outlook]}"


def info(network: Network, domain: Domain | None = None) -> Description:
    """Describe a network, and forecast in a few seconds at most how many regions a full run must list.

    Parameters
    ----------
    network : Network
    domain : Domain, optional
        Default: the one stored in the network. With neither, there is no forecast.

    Returns
    -------
    Description

    Examples
    --------
    >>> description = sx.info(sx.example())
    >>> description.forecast, description.outlook
    (Forecast(regions=89, kind='counted'), 'quick')
    """
    if not isinstance(network, Network):
        raise OptionError(f"This is a {type(network).__name__}, not a Network. Make one with load or from_torch.")
    box = None if domain is None and network.domain is None else network.box(domain)
    return Description(network, box, forecast(network, box) if box and box.free and not box.constraints else None)


def _listed(names: tuple[str, ...] | None) -> str:
    if not names:
        return ""
    return ": " + ", ".join(names if len(names) <= _LISTED else [*names[:_LISTED], "…"])


def _wiring(sources: list[str], index: int) -> str:
    """Mention what a layer reads only if that is not just the layer before it."""
    plain = sources == [f"layer {index - 1}" if index else "inputs"]
    return "" if plain else f"; reads {', '.join(sources) or 'nothing'}"
