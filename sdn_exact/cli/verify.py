"""`sdn-exact verify`"""

import argparse

from sdn_exact.analysis.report import Report
from sdn_exact.analysis.run import STAGES
from sdn_exact.analysis.verify import METHODS, verify
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, add_rows, read_asked_rows, read_network_and_domain, read_rows
from sdn_exact.cli.options import add_gate, verdict_status
from sdn_exact.cli.search_options import add_search, search_settings
from sdn_exact.errors import OptionError, Stopped
from sdn_exact.model.categories import only_slice
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.model.records import Records
from sdn_solvers.matrix import Array
from sdn_solvers.messages import say

_MAP_SECONDS = 10  # what the views allow themselves


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add_rows(parser)
    add_verdict(parser)


def add_verdict(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--radius", default="4%", metavar="R", help="an island's radius is below R (default: 4%% of each axis)"
    )
    parser.add_argument(
        "--ratio", default="0.2", metavar="r", help="a protrusion's share is below r (default: 0.2; 0 skips them)"
    )
    parser.add_argument("--stop-after", choices=STAGES, default=STAGES[-1], help="the last stage to run")
    parser.add_argument("--plot", metavar="FILE", help="draw the regions, classes and findings (.png, .svg or .pdf)")
    parser.add_argument("--html", metavar="FILE", help="write one offline page to explore")
    parser.add_argument("--image", metavar="HxW", help="draw inputs as images of this shape (default: a square)")
    add_gate(parser)
    add_search(parser, METHODS, "islands lists no regions; regions, lp and vertices only list (default: as suits)")


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    network, domain = read_network_and_domain(args, invocation)
    data, rows = read_rows(args, network, invocation), read_asked_rows(args, network, invocation, domain)
    return run_on(network, domain, args, invocation, data, rows)


def run_on(
    network: Network,
    domain: Domain | None,
    args: argparse.Namespace,
    invocation: Invocation,
    data: Array | None = None,
    rows: Records | None = None,
) -> int:
    if args.plot:
        from sdn_exact.views.plots import check_picture_path

        check_picture_path(args.plot)
    if args.image:
        from sdn_exact.views.images import checked_shape

        checked_shape(args.image, network.inputs)
    settings = search_settings(args, invocation)
    if args.graphml:
        settings["method"] = _method_for_graph(network.box(domain), args.method)
    report = verify(
        network, domain, args.radius, args.ratio, data=data, rows=rows, stop_after=args.stop_after, **settings
    )
    invocation.show(report)
    if report.atlas.region_complex.unsaved:
        invocation.failures.append(report.atlas.region_complex.unsaved)
    _write_evidence(report, args, invocation)
    # A picture is always drawn; the time that is left decides whether its map is exact or sampled.
    invocation.write(args.plot, lambda path: report.plot(path, image=args.image, timeout=_map_seconds(invocation)))
    invocation.write(
        args.html, lambda path: report.write_html(path, image=args.image, timeout=_map_seconds(invocation))
    )
    return verdict_status(report.verdict, args)


def _method_for_graph(box: Domain, method: str) -> str:
    if method == "islands":
        raise OptionError("The method islands lists no regions, so it gives no graph. Leave out --graphml or --method.")
    only_slice(box, "--graphml")
    return "regions" if method == "auto" else method


def _write_evidence(report: Report, args: argparse.Namespace, invocation: Invocation) -> None:
    has_regions = report.atlas.complete and (report.region_components is not None or args.stop_after == "regions")
    if report.has_proof or (has_regions and report.choices is None):
        invocation.write(args.proof, lambda path: _write_proof(report, path, invocation))
    elif args.proof:
        say("No proof was written, since the run stopped before it had proved a finding, or that there is none.")
    if has_regions:
        running = invocation.running(timed=False)
        invocation.write_in_time(args.graphml, lambda path: report.atlas.write_graphml(path, **running))
    elif args.graphml:
        say("No graph was written, since the search stopped before the region components.")


def _write_proof(report: Report, path: str, invocation: Invocation) -> None:
    """If the time runs out, the islands still get their proof, since that needs no long search."""
    running, whole = invocation.running(timed=False), None
    try:
        with invocation.overtime():
            whole = report.proof(**running)
            whole.save(path)
    except Stopped:
        if not report.islands:
            raise
        alone = report.proof(islands_alone=True, **running)
        alone.save(path)
        if whole is None or whole.claim != alone.claim:
            say(f"{path} proves only that the islands are islands. Raise --timeout for a proof of the rest.")


def _map_seconds(invocation: Invocation) -> float | None:
    left = invocation.clock.overtime
    return left if left and left < _MAP_SECONDS else None
