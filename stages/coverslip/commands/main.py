"""Choose a subcommand, and import only that one: torch alone takes seconds."""

import argparse
import sys
from importlib import import_module
from importlib.metadata import version

from coverslip.core.collector import spare_the_collector
from coverslip.core.errors import exit_on_termination, plain_errors

COMMANDS = {
    "init": "make a new project folder",
    "add": "add a study of your own to this project",
    "upgrade": "bring this project to the installed version",
    "preset": "switch params.yaml to laptop, gpu or published",
    "predict": "answer new cases with a model folder",
    "evaluate": "judge a model folder on another labelled cohort",
    "recalibrate": "restore a model's guarantee on a new labelled cohort",
    "calibrate": "add sets or intervals to any model's predictions",
    "audit": "measure each method's coverage on any model's predictions",
    "keys": "make the certificates and keys of a federation",
    "coordinate": "lead a federation of hospitals",
    "site": "take part in a federation as a hospital",
}


def main() -> None:
    spare_the_collector()
    parser = argparse.ArgumentParser(prog="coverslip", description="Medical-imaging answers with a guarantee.")
    parser.add_argument("--version", action="version", version=version("coverslip"))
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        if sys.argv[1:2] == [name]:
            command = import_module(f"coverslip.commands.{name}")
            command.add_arguments(subparser)
            subparser.set_defaults(command=command.run)
    arguments = parser.parse_args()
    with plain_errors(), exit_on_termination():
        arguments.command(arguments)
