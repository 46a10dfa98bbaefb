"""A federation's keys: a TLS certificate that proves the coordinator, and a key pair that proves each site."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, PublicFormat
from pydantic import Field, field_validator

from coverslip.core.errors import CoverslipError
from coverslip.core.files import atomic_write, require_vacant, write_bytes
from coverslip.core.settings import Name, Settings

COORDINATOR = "coordinator"
CERTIFICATE = "coordinator.crt"
TLS_KEY = "tls.pem"
SITES = "sites"
LOOPBACK = ("localhost", "127.0.0.1", "::1")
LIFETIME = timedelta(days=730)


class Members(Settings):
    sites: list[Name] = Field(min_length=2)  # each names a folder of keys
    hosts: list[str] = []  # the names or addresses by which the sites reach the coordinator

    @field_validator("sites")
    @classmethod
    def _are_distinct(cls, sites: list[str]) -> list[str]:
        if len({site.lower() for site in sites} - {COORDINATOR}) < len(sites):
            raise ValueError(f"each site needs a name of its own, other than {COORDINATOR}")
        return sites


def make_keys(folder: Path, members: Members) -> None:
    """A sub-folder for the coordinator and one for each site, holding only what that party may see."""
    require_vacant(folder)
    tls_key = ec.generate_private_key(ec.SECP384R1())
    certificate = _certificate(tls_key, [*members.hosts, *LOOPBACK])
    files = {Path(COORDINATOR, CERTIFICATE): certificate, Path(COORDINATOR, TLS_KEY): _private_pem(tls_key)}
    for site in members.sites:
        key = ec.generate_private_key(ec.SECP384R1())
        files[Path(COORDINATOR, SITES, f"{site}.pub")] = _public_pem(key.public_key())
        files |= {Path(site, f"{site}.key"): _private_pem(key), Path(site, CERTIFICATE): certificate}
    with atomic_write(folder) as draft:
        draft.mkdir(mode=0o700)
        for name, content in files.items():
            write_bytes(draft / name, content)
            (draft / name).chmod(0o600)


@dataclass(frozen=True)
class CoordinatorKeys:
    certificate: Path
    tls_key: Path
    sites: dict[str, bytes]  # public keys

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(folder / CERTIFICATE, folder / TLS_KEY)
            files = sorted((folder / SITES).glob("[!.]*.pub"))
            sites = {file.stem: _public_pem(serialization.load_pem_public_key(file.read_bytes())) for file in files}
        except (OSError, ValueError):
            raise CoverslipError(f"{folder} is not the {COORDINATOR} folder that `coverslip keys` makes") from None
        if not 2 <= len(set(sites.values())) == len(sites):
            raise CoverslipError(f"{folder / SITES} needs two sites or more, each with a key of its own")
        return cls(folder / CERTIFICATE, folder / TLS_KEY, sites)


@dataclass(frozen=True)
class SiteKeys:
    name: str
    key: Any  # private
    certificate: bytes  # the only one that this site trusts

    @classmethod
    def load(cls, folder: Path) -> Self:
        try:
            (file,) = folder.glob("[!.]*.key")
            certificate = x509.load_pem_x509_certificate((folder / CERTIFICATE).read_bytes())
            key = serialization.load_pem_private_key(file.read_bytes(), password=None)
        except (OSError, ValueError, TypeError):
            raise CoverslipError(f"{folder} is not one of the site folders that `coverslip keys` makes") from None
        return cls(file.stem, key, certificate.public_bytes(Encoding.PEM))

    @property
    def secret(self) -> bytes:
        return _private_pem(self.key)

    @property
    def public(self) -> bytes:
        return _public_pem(self.key.public_key())


def _certificate(key: ec.EllipticCurvePrivateKey, hosts: list[str]) -> bytes:
    """Self-signed: every site is handed this very certificate, so no authority has to be trusted."""
    name = x509.Name.from_rfc4514_string("CN=Coverslip coordinator")
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        name, name, key.public_key(), x509.random_serial_number(), now - timedelta(days=1), now + LIFETIME
    ).add_extension(x509.SubjectAlternativeName(map(_host_name, hosts)), critical=False)
    return builder.sign(key, hashes.SHA256()).public_bytes(Encoding.PEM)


def _host_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ip_address(host))
    except ValueError:
        if not (host.isascii() and host.replace("-", "").replace(".", "").isalnum()):
            raise CoverslipError(f"--host {host} is no host name or IP address; give it without a port") from None
        return x509.DNSName(host)


def _private_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def _public_pem(key: Any) -> bytes:
    return key.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
