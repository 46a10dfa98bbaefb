"""`coverslip coordinate`: lead a federation of hospitals, holding no data of one's own."""

import argparse
import socket

from coverslip.federation.remote.keys import CoordinatorKeys
from coverslip.federation.remote.options import ON_LOOPBACK, add_shared_arguments, address, require_flower
from coverslip.federation.remote.terms import Terms


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_shared_arguments(parser, waits_for="the sites to connect, and for each answer")
    parser.add_argument(
        "--listen",
        type=address,
        default=ON_LOOPBACK,
        metavar="HOST:PORT",
        help="default: %(default)s, this machine only",
    )


def run(arguments: argparse.Namespace) -> None:
    require_flower()
    terms = Terms.read(arguments.params, arguments.study, arguments.model)
    keys = CoordinatorKeys.load(arguments.keys)
    family = socket.AF_INET6 if ":" in arguments.listen.host else socket.AF_INET
    with socket.create_server(arguments.listen, family=family) as listener:
        from coverslip.federation.remote.coordinator import (
            lead,  # torch and Flower take seconds, so mistakes come first
        )

        print(f"listening on {arguments.listen}", flush=True)
        lead(terms, keys, listener, arguments.out, arguments.timeout)
