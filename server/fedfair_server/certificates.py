"""The hub's own certificate authority, and the server certificate that it signs."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedfair.deployment.invite import ip_address
from fedfair.deployment.keys import read_key, write_key
from fedfair.storage.formats import damaged
from fedfair.storage.outputs import new_file

AUTHORITY_DAYS = 3653
SERVER_DAYS = 397


def new_authority(folder: Path) -> str:
    """Write the authority's key, and return its certificate."""
    key = ec.generate_private_key(ec.SECP256R1())
    name = _name("fedfair hub authority")
    signs_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
    certificate = (
        _draft(name, name, key, AUTHORITY_DAYS)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(signs_only, critical=True)
        .sign(key, hashes.SHA256())
    )
    write_key(folder / "authority.key", key)
    return certificate.public_bytes(Encoding.PEM).decode()


def issue(folder: Path, authority: str, host: str, days: int = SERVER_DAYS) -> None:
    """Write a certificate for `host`. The server keeps its key, so one file changes, atomically."""
    signer = read_key(folder / "authority.key", ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate(authority.encode())
    if issuer.public_key() != signer.public_key():
        raise damaged(folder / "authority.key", "it is not the key of the invite's authority")
    if not (folder / "server.key").exists():
        write_key(folder / "server.key", ec.generate_private_key(ec.SECP256R1()))
    key = read_key(folder / "server.key", ec.EllipticCurvePrivateKey)
    address = ip_address(host)
    names = [x509.IPAddress(address) if address else x509.DNSName(host)]
    signer_id = x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key())
    certificate = (
        _draft(_name("fedfair hub"), issuer.subject, key, days)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName(names), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(signer_id, critical=False)
        .sign(signer, hashes.SHA256())
    )
    with new_file(folder / "server.pem", overwrite=True) as draft:
        draft.write_bytes(certificate.public_bytes(Encoding.PEM))


def expiry(folder: Path, authority: str) -> datetime:
    """When sites will stop trusting the server's certificate, which must be sound."""
    path = folder / "server.pem"
    key = read_key(folder / "server.key", ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate(authority.encode())
    try:
        certificate = x509.load_pem_x509_certificate(path.read_bytes())
        certificate.verify_directly_issued_by(issuer)
    except (OSError, ValueError, TypeError, InvalidSignature) as error:
        raise damaged(path, "it holds no certificate from this hub's authority") from error
    if certificate.public_key() != key.public_key():
        raise damaged(path, "it does not belong to server.key")
    return min(certificate.not_valid_after_utc, issuer.not_valid_after_utc)


def _draft(
    subject: x509.Name, issuer: x509.Name, key: ec.EllipticCurvePrivateKey, days: int
) -> x509.CertificateBuilder:
    start = datetime.now(UTC) - timedelta(days=1)  # Sites' clocks may lag.
    return x509.CertificateBuilder(
        issuer_name=issuer,
        subject_name=subject,
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=start.replace(tzinfo=None),
        not_valid_after=(start + timedelta(days=days)).replace(tzinfo=None),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])
