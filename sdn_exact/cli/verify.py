"""`sdn-exact verify`"""

import argparse

from sdn_exact.analysis.verify import STAGES, verify
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import add_gate, verdict_status
from sdn_exact.cli.search_options import add_search, search_settings
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_solvers.messages import say

_MAP_SECONDS = 10  # what the views allow themselves


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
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
    add_gate(parser)
    add_search(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    network, domain = read_network_and_domain(args, invocation)
    return run_on(network, domain, args, invocation)


def run_on(network: Network, domain: Domain | None, args: argparse.Namespace, invocation: Invocation) -> int:
    if args.plot:
        from sdn_exact.views.plots import check_picture_path

        check_picture_path(args.plot)
    report = verify(
        network, domain, args.radius, args.ratio, stop_after=args.stop_after, **search_settings(args, invocation)
    )
    invocation.show(report)
    if report.atlas.region_complex.unsaved:
        invocation.failures.append(report.atlas.region_complex.unsaved)
    if report.region_components or (report.atlas.complete and args.stop_after == "regions"):
        running = invocation.running(timed=False)
        invocation.write_in_time(args.proof, lambda path: report.proof(**running).save(path))
        invocation.write_in_time(args.graphml, lambda path: report.atlas.write_graphml(path, **running))
    elif args.proof or args.graphml:
        say("No proof or graph was written, since the search stopped before the region components.")
    # A picture is always drawn; the time that is left decides whether its map is exact or sampled.
    invocation.write(args.plot, lambda path: report.plot(path, timeout=_map_seconds(invocation)))
    invocation.write(args.html, lambda path: report.write_html(path, timeout=_map_seconds(invocation)))
    return verdict_status(report.verdict, args)


def _map_seconds(invocation: Invocation) -> float | None:
    left = invocation.clock.overtime
    return left if left and left < _MAP_SECONDS else None
