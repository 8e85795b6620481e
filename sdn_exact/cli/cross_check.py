"""`sdn-exact cross-check`"""

import argparse
from collections.abc import Mapping, Sequence
from pathlib import Path

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_network_and_domain
from sdn_exact.cli.options import (
    ANSWERED,
    REJECTED,
    UNDECIDED,
    add_json,
    add_work,
)
from sdn_exact.crosscheck.audit import DEFINITIONS, Audit, audit
from sdn_exact.crosscheck.comparison import CrossCheck, cross_check
from sdn_exact.crosscheck.items import LISTED, CheckedItem
from sdn_exact.crosscheck.sampling_verifier import NEIGHBOURHOOD, SAMPLES
from sdn_exact.errors import FileError, OptionError
from sdn_exact.geometry.region_complex import METHODS
from sdn_exact.runtime.files import writable
from sdn_exact.runtime.settings import whole
from sdn_exact.views.plots import check_picture_path

_SAMPLING = ("samples", "seed", "neighbourhood")


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add = parser.add_argument
    add("--radius", metavar="R", help="an island's radius is below R (default: 4%% of each axis)")
    add("--ratio", metavar="r", help="a protrusion's share is below r (default: 0.2; 0 skips them)")
    add("--method", choices=METHODS, default="auto", help="the exact geometry; the answers are the same")
    add("--max-listed", type=int, default=LISTED, metavar="N", help=f"witnesses or proofs of each kind ({LISTED})")
    add("--proofs", metavar="FOLDER", help="write a proof of each difference or refutation, for `sdn-exact check`")
    add("--fail-on-violation", action="store_true", help="exit with 1 if sampling differs or a claim is refuted")
    add_json(parser)
    add = parser.add_argument_group("the sampling verifier").add_argument
    add("--samples", type=int, metavar="N", help=f"its budget of forward passes (default: {SAMPLES:,})")
    add("--seed", type=int, metavar="N", help="default: 0")
    add(
        "--neighbourhood",
        type=float,
        metavar="X",
        help=f"of a boundary point, as a share of each axis ({NEIGHBOURHOOD})",
    )
    add("--plot", metavar="FILE", help="draw how recall grows with the budget (.png, .svg or .pdf)")
    add = parser.add_argument_group("another tool instead").add_argument
    add("--claims", metavar="FILE", help="its regions, edges and findings, as JSON or a table")
    add("--definitions", choices=DEFINITIONS, help="by which its findings are judged (default: ours)")
    add_work(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    _check(args)
    network, domain = read_network_and_domain(args, invocation)
    invocation.check_outputs()
    options = {name: getattr(args, name) for name in ("radius", "ratio", "definitions", *_SAMPLING)}
    options = {name: value for name, value in options.items() if value is not None}
    options |= {"domain": domain, "method": args.method, **invocation.running()}
    result = audit(network, args.claims, **options) if args.claims else cross_check(network, **options)
    invocation.show(result, listed=args.max_listed)
    if isinstance(result, CrossCheck):
        invocation.write(args.plot, result.plot)
    invocation.write_in_time(
        args.proofs, lambda folder: _write_proofs(_disputed(result), Path(folder), args.max_listed)
    )
    if args.fail_on_violation and result.verdict in ("differs", "refuted"):
        return REJECTED
    unfinished = result.counts["undecided"] if isinstance(result, Audit) else result.verdict == "undecided"
    return UNDECIDED if unfinished or result.reference.stops else ANSWERED


def _check(args: argparse.Namespace) -> None:
    """Refuse now what would waste the run."""
    whole("--max-listed", args.max_listed, 0)
    if args.claims and (given := [name for name in (*_SAMPLING, "plot") if getattr(args, name) is not None]):
        raise OptionError(f"--{given[0]} is for the sampling verifier, which --claims replaces. Leave one out.")
    if args.definitions and not args.claims:
        raise OptionError("--definitions is for --claims; sampling is compared under both. Leave it out.")
    if args.plot:
        check_picture_path(args.plot)
    if args.proofs:
        folder = Path(args.proofs)
        if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
            raise FileError(f"{folder} is not an empty folder. Give --proofs a new name.")
        writable(folder / "proof" if folder.exists() else folder)


def _disputed(result: Audit | CrossCheck) -> Mapping[str, Sequence[CheckedItem]]:
    if isinstance(result, CrossCheck):
        return result.differences | result.definitions
    unclaimed = {f"unclaimed_{group}": items for group, items in result.unclaimed.items()}
    return unclaimed | {"refuted": [one.item for one in result.refuted if one.item]}


def _write_proofs(disputed: Mapping[str, Sequence[CheckedItem]], folder: Path, listed: int) -> None:
    folder.mkdir(exist_ok=True)
    for kind, items in disputed.items():
        for index, item in enumerate(items[:listed]):
            item.proof().save(folder / f"{kind}_{index}.proof")
