"""Outcomes as JUnit XML, which continuous integration services display."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from sdn_exact.assessment.outcome import Outcome
from sdn_exact.model.wording import printable
from sdn_exact.runtime.files import PathLike, replacing

# An undecided claim is no skipped test, since services show those as a pass.
_TAGS = {"holds": "system-out", "violated": "failure", "undecided": "error"}


def write_junit(path: PathLike, title: str, outcomes: Sequence[Outcome], hashes: Mapping[str, str]) -> None:
    """Every text is made `printable`, since XML cannot hold most control characters."""
    verdicts, title = [outcome.verdict for outcome in outcomes], printable(title)
    totals = {"tests": len(verdicts), "failures": verdicts.count("violated"), "errors": verdicts.count("undecided")}
    summary = {name: str(count) for name, count in totals.items()}
    summary |= {"name": title, "time": f"{sum(outcome.seconds for outcome in outcomes):.3f}"}
    root = Element("testsuites", summary)
    suite = SubElement(root, "testsuite", summary, skipped="0")
    properties = SubElement(suite, "properties")
    for name, digest in hashes.items():
        SubElement(properties, "property", name=printable(name), value=digest)
    for number, outcome in enumerate(outcomes, 1):
        name = printable(f"{number}. {outcome.name}")
        case = SubElement(suite, "testcase", classname=title, name=name, time=f"{outcome.seconds:.3f}")
        fault = {} if outcome.verdict == "holds" else {"type": outcome.verdict, "message": printable(outcome.headline)}
        lines = [outcome.statement, *([] if outcome.result is None else str(outcome.result).split("\n"))]
        SubElement(case, _TAGS[outcome.verdict], fault).text = "\n".join(map(printable, lines))
    indent(root)
    with replacing(path) as scratch:
        ElementTree(root).write(scratch, encoding="utf-8", xml_declaration=True)
