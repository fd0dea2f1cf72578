"""A team's certificates: an authority of its own, and a folder for each member."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from service.errors import BadInputError
from service.limited_read import read_at_most
from service.team.address import split_address
from service.team.radio_config import AUTHORITY, CERTIFICATE, KEY, common_name
from service.team.roster import Member, Roster

# A board without a clock battery may believe in any date, and must not lose its team for that.
_FROM = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)
_UNTIL = datetime.datetime(9999, 12, 31, 23, 59, 59, tzinfo=datetime.UTC)
_REMEDY = "copy this member's whole folder from `tiercel team certificates`"


def issue(roster: Roster) -> dict[str, dict[str, bytes]]:
    """Each member's files. The authority's key is kept nowhere, so nobody can be added to this team."""
    signer = ec.generate_private_key(ec.SECP256R1())
    issuer = _named(f"tiercel team {x509.random_serial_number() % 2**64:016x}")
    authority = (
        _draft(issuer, issuer, signer, signer)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .sign(signer, hashes.SHA256())
    )
    uses = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH])
    folders = {}
    for member in roster.members:
        key = ec.generate_private_key(ec.SECP256R1())
        certificate = (
            _draft(_named(common_name(member.name)), issuer, key, signer)
            .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
            .add_extension(x509.SubjectAlternativeName([_host(member)]), critical=False)
            .add_extension(uses, critical=False)
            .sign(signer, hashes.SHA256())
        )
        folders[member.name] = {
            AUTHORITY: authority.public_bytes(Encoding.PEM),
            CERTIFICATE: certificate.public_bytes(Encoding.PEM),
            KEY: key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()),
        }
    return folders


def check_folder(folder: Path, member: Member) -> None:
    """Zenoh would only fail to connect, and not say why."""
    authority, certificate = _load(folder / AUTHORITY), _load(folder / CERTIFICATE)
    key_pem = read_at_most(folder / KEY, 1)
    try:
        key = load_pem_private_key(key_pem, password=None)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        raise BadInputError(f"{folder / KEY}: is not a private key; {_REMEDY}") from None
    if certificate.subject != _named(common_name(member.name)):
        found = certificate.subject.rfc4514_string().removeprefix("CN=")
        raise BadInputError(f"{folder / CERTIFICATE}: is for {found!r}, and this is {member.name}; {_REMEDY}")
    if key.public_key() != certificate.public_key():
        raise BadInputError(f"{folder / KEY}: is not the key of {CERTIFICATE}; {_REMEDY}")
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature):
        raise BadInputError(f"{folder / AUTHORITY}: did not sign {CERTIFICATE}; {_REMEDY}") from None
    names = [
        each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName)
    ]
    if not any(_host(member) in each for each in names):
        raise BadInputError(
            f"{folder / CERTIFICATE}: was made for another address than {member.address}; "
            "make the whole team's certificates again with `tiercel team certificates`"
        )


def _load(path: Path) -> x509.Certificate:
    pem = read_at_most(path, 1)
    try:
        return x509.load_pem_x509_certificate(pem)
    except (ValueError, x509.InvalidVersion):
        raise BadInputError(f"{path}: is not a certificate; {_REMEDY}") from None


def _named(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def _host(member: Member) -> x509.GeneralName:
    host, _ = split_address(member.address)
    return x509.DNSName(host) if isinstance(host, str) else x509.IPAddress(host)


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, signer: ec.EllipticCurvePrivateKey
) -> x509.CertificateBuilder:
    draft = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), _FROM, _UNTIL
    )
    signed_by = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    draft = draft.add_extension(signed_by, critical=False)
    return draft.add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
