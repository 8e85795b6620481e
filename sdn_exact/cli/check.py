"""`sdn-exact check`"""

import argparse
from collections.abc import Mapping
from typing import Any

from sdn_exact.checker.check import Check, check
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.network_options import (
    add_network,
    add_rows,
    read_asked_rows,
    read_domain,
    read_network,
    read_query_domain,
)
from sdn_exact.cli.options import ANSWERED, REJECTED, add_gate, add_json, add_workers, verdict_status
from sdn_exact.cli.other_network import add_other_options, read_other
from sdn_exact.cli.vnnlib_options import add_query_options, read_query
from sdn_exact.errors import OptionError
from sdn_exact.model.domain import Domain
from sdn_exact.model.numbers import exact_text
from sdn_exact.model.records import Records


def configure(parser: argparse.ArgumentParser) -> None:
    add_network(parser)
    add = parser.add_argument
    other = add("other", metavar="[OTHER]", help="the second network, for a proof from `compare` or of a query")
    proof = add("proof", metavar="PROOF", help="the proof file; given a domain too, the proof must be about it")
    other.required = proof.required = False  # With nargs="?", no option could stand between the files.
    add("--query", metavar="FILE", help="the proof must decide this VNN-LIB query")
    add("--logits", action="store_true", help="that query is about the values before a final Sigmoid or Softmax")
    add("--no-floats", dest="floats", action="store_false", help="let no float decide a step, which is far slower")
    for add_options in (add_rows, add_other_options, add_query_options, add_gate, add_json, add_workers):
        add_options(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    if args.proof is None:
        args.other, args.proof = None, args.other
    if args.proof is None:
        raise OptionError("The proof file is missing. Write: sdn-exact check NETWORK PROOF.")
    network, query = read_network(args), None
    other = None if args.other is None else read_other(args)
    if args.query is not None:
        query = read_query(args)
        if other is not None:  # A formula holds its further networks whole, so only the query needs this one.
            query, other = query.with_next_network(other), None
    elif args.networks or args.real:
        raise OptionError("--network and --real say how to read a query. Give it with --query, or leave them out.")
    domain = read_domain(args, network) if query is None else read_query_domain(args, network, query)
    result = check(
        network, args.proof, domain, args.workers, other=other, query=query, logits=args.logits, floats=args.floats
    )
    rows = None if result.claim is None else read_asked_rows(args, network, invocation, result.domain)
    if result.claim and rows is not None and not _is_about(rows, result.claim, network.box(result.domain)):
        result = Check(False, "the proof is about other records", network, domain)
    invocation.show(result)
    if not result:
        return REJECTED
    return verdict_status(result.verdict, args) if args.fail_on_violation and result.verdict else ANSWERED


def _is_about(rows: Records, claim: Mapping[str, Any], box: Domain) -> bool:
    """A proof of distances has only the records that lie in its domain."""
    from sdn_exact.specs.rows.question import exact_table

    if claim["kind"] == "distances":
        inside = filter(box.admits, map(rows.point, range(len(rows))))
        return [row["record"] for row in claim["rows"]] == [[*map(exact_text, point)] for point in inside]
    if claim["kind"] != "rows":
        raise OptionError("--rows ties a proof about records to their table, and this is none. Leave it out.")
    return bool(claim["records"] == exact_table(rows).hash)
