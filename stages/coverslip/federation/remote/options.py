"""What `coverslip coordinate` and `coverslip site` share on the command line."""

import argparse
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlsplit

from coverslip.core.errors import CoverslipError
from coverslip.core.paths import PARAMS

ON_LOOPBACK = "127.0.0.1:9092"


class Address(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def address(text: str) -> Address:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or not parts.port or parts.path:
        raise argparse.ArgumentTypeError(f"{text} is not HOST:PORT")
    return Address(parts.hostname, parts.port)


def seconds(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give 1 or more")
    return int(text)


def add_shared_arguments(parser: argparse.ArgumentParser, waits_for: str) -> None:
    parser.add_argument("--keys", type=Path, required=True, metavar="DIR", help="your folder from `coverslip keys`")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="a new folder, or one to resume in")
    parser.add_argument("--params", type=Path, default=PARAMS, metavar="FILE", help="as agreed (default: %(default)s)")
    parser.add_argument("--study", default="segmentation", help="a section of that file (default: %(default)s)")
    parser.add_argument("--model", default="fedavg", help="among the study's models (default: %(default)s)")
    parser.add_argument(
        "--timeout", type=seconds, default=3600, metavar="SECONDS", help=f"for {waits_for} (default: %(default)s)"
    )


def require_flower() -> None:
    if not find_spec("flwr"):
        raise CoverslipError("this needs Flower, the optional extra: in Coverslip's folder, pip install '.[flower]'")
