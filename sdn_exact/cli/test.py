"""`sdn-exact test`: decide every claim of a claims file."""

import argparse
from functools import partial

from sdn_exact.assessment.claims_file import ClaimsFile
from sdn_exact.assessment.deciding import assess_claims
from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.options import ANSWERED, REJECTED, UNDECIDED, add_json, add_work
from sdn_exact.runtime.files import made_folder
from sdn_exact.runtime.work import Work


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The exit status is 0 if every claim holds, 1 if one is violated, and else 3 if one is undecided."
    add = parser.add_argument
    add("claims", metavar="CLAIMS.toml", help="the model, its domain and the claims")
    add("--html", metavar="FILE", help="write one offline report, with hashes and caveats")
    add("--junit", metavar="FILE", help="write JUnit XML")
    add("--proofs", metavar="FOLDER", help="write a proof of each decided claim, for `sdn-exact check`")
    add_json(parser)
    add_work(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    with invocation.overtime():
        file = ClaimsFile(args.claims)
    if args.proofs:
        made_folder(args.proofs)
    invocation.check_outputs()
    assessment = assess_claims(file, Work(**invocation.running()))
    for number in range(len(assessment.outcomes)):
        invocation.write_in_time(args.proofs, partial(assessment.write_proof, number))
    invocation.show(assessment)
    invocation.write(args.junit, assessment.write_junit)
    invocation.write(args.html, assessment.write_html)
    return {"holds": ANSWERED, "violated": REJECTED, "undecided": UNDECIDED}[assessment.verdict]
