"""`sdn-exact demo`"""

import argparse

from sdn_exact.cli.invocation import Invocation
from sdn_exact.cli.verify import add_verdict, run_on
from sdn_exact.examples import example


def configure(parser: argparse.ArgumentParser) -> None:
    add_verdict(parser)


def run(args: argparse.Namespace, invocation: Invocation) -> int:
    return run_on(example(), None, args, invocation)
