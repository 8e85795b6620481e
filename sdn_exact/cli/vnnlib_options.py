"""The options that name a VNN-LIB query, and say how to read it."""

import argparse

from sdn_exact.specs.vnnlib import Vnnlib, load_vnnlib


def add_query(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="FILE", help="the .vnnlib file")


def read_query(args: argparse.Namespace) -> Vnnlib:
    return load_vnnlib(args.query)
