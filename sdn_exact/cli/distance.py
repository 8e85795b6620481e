"""`sdn-exact distance`: compute how far each record of a table is from another class."""

import argparse

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, add_rows, read_asked_rows, read_network_and_domain
from sdn_exact.cli.options import ANSWERED, UNDECIDED, add_json, add_work
from sdn_exact.errors import Stopped
from sdn_exact.specs.distance import Distances, distances
from sdn_solvers.messages import say


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add_rows(parser, required=True)
    parser.epilog = "Here --free names the columns that may change. Default: every number, and no category."
    add = parser.add_argument
    add("--relative", action="store_true", help="measure each change as a share of the input's range")
    add("--up-to", metavar="D", help="seek no distance above D; with --relative, such as 5%%")
    add(
        "--category-cost", default="1", metavar="D", help="the distance that changing a category counts as (default: 1)"
    )
    add("--label", metavar="COLUMN", help="the true classes, for the certified accuracy (default: the evident one)")
    add("-o", "--table", metavar="TABLE", help="write a row for each record to this .csv file")
    add("--plot", metavar="FILE", help="draw the certified accuracy against the radius (.png, .svg or .pdf)")
    add("--proof", metavar="FILE", help="save a proof of every record's bounds, for `sdn-exact check`")
    add_json(parser)
    add_work(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    # Here --free is part of the question, so it makes no slice of the domain.
    network, domain = read_network_and_domain(argparse.Namespace(**vars(args) | {"free": None}), invocation)
    records = read_asked_rows(args, network, invocation, domain)
    _check_outputs(args, invocation)
    asked = {name: getattr(args, name) for name in ("free", "relative", "up_to", "category_cost", "label")}
    found = distances(network, records, domain, **asked, proof=bool(args.proof), **invocation.running())
    invocation.show(found)
    invocation.write(args.table, found.write_csv)
    invocation.write(args.plot, found.plot)
    invocation.write(args.proof, lambda path: _save_proof(found, path, args.workers, invocation))
    return ANSWERED if found.complete else UNDECIDED


def _check_outputs(args: argparse.Namespace, invocation: Invocation) -> None:
    invocation.check_outputs()
    if args.plot:
        from sdn_exact.views.plots import check_picture_path

        check_picture_path(args.plot)


def _save_proof(found: Distances, path: str, workers: int | None, invocation: Invocation) -> None:
    """If the time runs out, what needs no further search still gets its proof."""
    if not found.closest(1):
        raise Stopped(str(found.reason))
    try:
        with invocation.overtime():
            found.proof(workers=workers).save(path)
    except Stopped:
        found.proof(search=False, workers=1).save(path)
        say(f"{path} leaves out the lower bounds that had no search of their own. Raise --timeout to prove them too.")
