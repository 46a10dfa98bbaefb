"""`coverslip keys`: make the certificate and keys of a federation."""

import argparse
from pathlib import Path

from coverslip.federation.remote.keys import COORDINATOR, Members, make_keys


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sites", nargs="+", metavar="SITE", help="a name for each hospital")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    parser.add_argument(
        "--host", action="append", default=[], help="a name or IP address by which sites reach the coordinator"
    )


def run(arguments: argparse.Namespace) -> None:
    members = Members.parse({"sites": arguments.sites, "hosts": arguments.host}, "keys")
    make_keys(arguments.out.resolve(), members)
    print("Hand each folder to its owner alone, and keep no copy:")
    print(*(f"  {arguments.out / owner}" for owner in (COORDINATOR, *members.sites)), sep="\n")
