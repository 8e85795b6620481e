"""`sdn-exact verify`"""

import argparse
import sys

from sdn_exact.analysis.verify import STAGES, verify
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import add_gate, show, verdict_status, work_settings
from sdn_exact.cli.search_options import add_search, search_settings
from sdn_exact.model.box import Box
from sdn_exact.model.network import Network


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


def run(args: argparse.Namespace) -> int:
    network = read_network(args)
    return run_on(network, read_domain(args, network), args)


def run_on(network: Network, domain: Box | None, args: argparse.Namespace) -> int:
    if args.plot:
        from sdn_exact.views.plots import check_picture_path

        check_picture_path(args.plot)
    report = verify(network, domain, args.radius, args.ratio, stop_after=args.stop_after, **search_settings(args))
    show(report, args)
    if args.plot:
        report.plot(args.plot)
    if args.html:
        report.write_html(args.html)
    if report.region_components or (report.atlas.complete and args.stop_after == "regions"):
        if args.graphml:
            report.atlas.write_graphml(args.graphml, **work_settings(args) | {"timeout": None})
        if args.proof:
            report.proof(**work_settings(args) | {"timeout": None}).save(args.proof)
    elif args.proof or args.graphml:
        print("No proof or graph was written, since the search stopped before the region components.", file=sys.stderr)
    return verdict_status(report.verdict, args)
