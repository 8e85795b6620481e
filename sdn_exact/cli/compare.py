"""`sdn-exact compare`: whether two networks stay close or give the same class, or their largest difference."""

import argparse

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import add_network, read_domain, read_network
from sdn_exact.cli.options import ANSWERED, UNDECIDED, add_gate, add_json, add_work, verdict_status
from sdn_exact.cli.other_network import add_other_options, read_other
from sdn_exact.cli.prove import add_logits
from sdn_exact.errors import DomainError, OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.network import Network
from sdn_exact.specs.comparing import Difference, aligned, compare, require_a_domain
from sdn_exact.specs.verdicts import Holds, Violated


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    parser.add_argument("other", metavar="OTHER", help="the second network, such as a pruned or rounded copy")
    add = parser.add_argument_group("question", "With neither --epsilon nor --same-class: the largest difference.")
    add.add_argument("--epsilon", metavar="E", help="the outputs never differ by more than E")
    add.add_argument("--output", metavar="J", help="compare only this output (default: all)")
    add.add_argument("--same-class", action="store_true", help="the classes are always equal")
    add.add_argument("--margin", metavar="M", help="ask that only where the first network's class leads by M or more")
    parser.add_argument("--by-position", action="store_true", help="match inputs and classes by order, not by name")
    parser.add_argument("--proof", metavar="FILE", help="save the evidence, for `sdn-exact check NET OTHER FILE`")
    for add_options in (add_other_options, add_logits, add_gate, add_json, add_work):
        add_options(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    if args.fail_on_violation and args.epsilon is None and not args.same_class:
        raise OptionError("The largest difference is never a violation. Add --epsilon E or --same-class.")
    with invocation.overtime():
        network, other = read_network(args), read_other(args)
        domain = _domain(args, *aligned(network, other, args.by_position))
    invocation.check_outputs()
    question = {name: getattr(args, name) for name in ("epsilon", "output", "same_class", "margin")}
    settings = {"logits": args.logits, "by_position": args.by_position}
    result = compare(network, other, domain, **question, **settings, **invocation.running())
    invocation.show(result)
    if isinstance(result, Holds | Violated) or (isinstance(result, Difference) and result.complete):
        invocation.write_in_time(args.proof, lambda path: result.proof().save(path))
    if isinstance(result, Difference):
        return ANSWERED if result.complete else UNDECIDED
    return verdict_status(result.verdict, args)


def _domain(args: argparse.Namespace, network: Network, other: Network) -> Domain | None:
    try:
        return read_domain(args, network)
    except DomainError:
        if not (args.lower or args.upper or args.domain or args.data):  # --fix and its like narrow a stored domain.
            require_a_domain(network, other, None)
        raise
