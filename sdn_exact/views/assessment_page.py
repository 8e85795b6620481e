"""One offline page with the verdicts of an assessment, their evidence, the hashes and the caveats. It has no script."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import UTC, datetime
from html import escape
from string import Template

from sdn_exact.analysis.report import Report
from sdn_exact.assessment.outcome import Outcome
from sdn_exact.assessment.result import Assessment
from sdn_exact.encoding.properties import FairClaim
from sdn_exact.model.columns import Column
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import shown
from sdn_exact.model.provenance import footer
from sdn_exact.model.wording import input_texts, printable
from sdn_exact.runtime.files import PathLike, replacing, writable
from sdn_exact.version import __version__
from sdn_exact.views.explanation import explanation
from sdn_exact.views.markup import asset, paragraph, table
from sdn_exact.views.notebook import evidence

_MOST_COLUMNS = 200
_FAIRNESS = (
    "A claim of fairness changes one column and keeps all others. It does not rule out unequal treatment through "
    "columns that go with that one."
)


def write_html(assessment: Assessment, path: PathLike) -> None:
    writable(path)
    network, outcomes = assessment.network, [*enumerate(assessment.outcomes, 1)]
    page = Template(asset("assessment.html")).substitute(
        title=escape(assessment.title or f"Claims about {network.name}"),
        headline=escape(assessment.headline),
        made=escape(f"Decided by sdn-exact {__version__}; written {datetime.now(UTC):%Y-%m-%d %H:%M} UTC."),
        summary="".join(_summary_row(number, outcome) for number, outcome in outcomes),
        caveats="".join(f"<li>{escape(caveat)}</li>" for caveat in _caveats(assessment)),
        claims="".join(_section(assessment, number, outcome) for number, outcome in outcomes),
        domain=_domain(assessment.box),
        hashes=table((), [(f"The network {network.name}", network.hash), *assessment.files.items()]),
        checking=_checking(assessment),
        style=asset("base.css") + asset("assessment.css"),
    )
    with replacing(path) as scratch:
        scratch.write_text(page, encoding="utf-8", errors="replace", newline="\n")


def _badge(outcome: Outcome) -> str:
    return f'<span class="verdict {outcome.verdict}">{outcome.verdict.upper()}</span>'


def _summary_row(number: int, outcome: Outcome) -> str:
    link = f'<a href="#claim-{number}">{number}. {escape(printable(outcome.name))}</a>'
    result = "" if outcome.restates and outcome.name == outcome.statement else escape(printable(outcome.headline))
    return f"<tr><td>{_badge(outcome)}</td><td>{link}<br>{result}</td></tr>"


def _caveats(assessment: Assessment) -> Iterator[str]:
    claims = [getattr(outcome.result, "claim", None) for outcome in assessment.outcomes]
    if any(isinstance(claim, FairClaim) for claim in claims):
        yield _FAIRNESS
    network = assessment.network
    names = [f"class {label} is {name}" for label, name in enumerate((network.class_names or ())[:_MOST_COLUMNS])]
    yield printable(f"How the outputs give a decision: {'; '.join([network.decision_rule, *names])}.")
    yield from network.caveats


def _section(assessment: Assessment, number: int, outcome: Outcome) -> str:
    result, proof = outcome.result, assessment.proofs.get(number - 1)
    terms = [f"{lead} {rest}" for lead, rest in explanation(result)] if isinstance(result, Report) else []
    details = "" if result is None else evidence(result)
    if assessment.box is not None:  # The page says these once.
        details = details.replace("<br>".join(map(escape, footer(assessment.network, assessment.box))), "")
    facts = [f"It took {outcome.seconds:.2f} s.", *([f"Proof: {proof[0]}, SHA-256 {proof[1]}"] if proof else [])]
    claim = "" if outcome.name == outcome.statement else outcome.statement
    answer = "Proved." if outcome.restates and outcome.verdict == "holds" else outcome.headline
    return (
        f'<section id="claim-{number}"><h2>{_badge(outcome)} {number}. {escape(printable(outcome.name))}</h2>'
        f"{_led('The claim.', claim)}{_led('The result.', answer)}{paragraph(terms)}"
        f'<div class="evidence">{details}</div>{paragraph(facts, faint=True)}</section>'
    )


def _led(lead: str, text: str) -> str:
    return f"<p><b>{lead}</b> {escape(printable(text))}</p>" if text else ""


def _domain(box: Domain | None) -> str:
    if box is None:
        return paragraph(["Each claim states its own."])
    rows = [(column.name, _allowed(column, box)) for column in box.columns[:_MOST_COLUMNS]]
    lead = "Every combination of these values counts as a possible input, unless a claim narrows it."
    limits = [f"Subject to {row.text(input_texts(box.input_names))}." for row in box.constraints]
    return paragraph([lead]) + table(("Column", "Values"), rows, len(box.columns)) + paragraph(limits)


def _allowed(column: Column, box: Domain) -> str:
    if column.categories:
        options = box.options(column.inputs)
        return ", ".join(name for name, i in zip(column.categories, column.inputs) if i in options)
    [index] = column.inputs
    low, high = shown(box.lower[index]), shown(box.upper[index])
    kind = "whole numbers" if index in box.integer else "any number"
    return low if box.lower[index] == box.upper[index] else f"{kind} from {low} to {high}"


def _checking(assessment: Assessment) -> str:
    if not assessment.proofs:
        return "No proof files were written with this report. <code>--proofs FOLDER</code> writes them."
    return (
        "Anyone can confirm a proof without trusting the search that found it: <code>sdn-exact check MODEL PROOF</code>"
        " prints exactly what it proves, and on which domain."
    )
