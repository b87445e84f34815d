"""Keys and certificates for the home network."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

# A Pi has no clock until it finds the internet, and nobody is there to renew a certificate.
VALID = datetime(2000, 1, 1, tzinfo=UTC), datetime(2099, 12, 31, tzinfo=UTC)
PEM = serialization.Encoding.PEM


@dataclass(frozen=True)
class Identity:
    """Both are in PEM."""

    certificate: str
    key: str


def issue(
    name: str, *, by: Identity | None = None, hosts: Sequence[str] = (), is_authority: bool = False
) -> Identity:
    """Make an identity. Unless it is `by` another, it signs itself."""
    key = ec.generate_private_key(ec.SECP256R1())
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    signer = serialization.load_pem_private_key(by.key.encode(), None) if by else key
    assert isinstance(signer, ec.EllipticCurvePrivateKey)
    issuer = x509.load_pem_x509_certificate(by.certificate.encode()).subject if by else subject
    builder = x509.CertificateBuilder(
        issuer, subject, key.public_key(), x509.random_serial_number(), *VALID
    )
    extensions: list[x509.ExtensionType] = [
        x509.BasicConstraints(ca=is_authority, path_length=None),
        x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
        x509.AuthorityKeyIdentifier.from_issuer_public_key(signer.public_key()),
    ]
    if is_authority:  # It may sign certificates, and do nothing else.
        extensions.append(x509.KeyUsage(*[False] * 5, True, *[False] * 3))  # type: ignore[call-arg]
    if hosts:
        extensions.append(x509.SubjectAlternativeName(list(map(_host, hosts))))
    for each in extensions:
        builder = builder.add_extension(each, critical=isinstance(each, x509.BasicConstraints))
    secret = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    return Identity(
        builder.sign(signer, hashes.SHA256()).public_bytes(PEM).decode(), secret.decode()
    )


def _host(name: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(name))
    except ValueError:
        return x509.DNSName(name)
