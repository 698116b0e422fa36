"""Throwaway certificates."""

from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from trimtab.tls import KeyPair


def issue(name, issuer=None):
    """Without key identifiers, as EKS's older CAs are. With no issuer, it is a CA."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    issuer_name = x509.load_pem_x509_certificate(issuer.certificate).subject if issuer else subject
    extension = x509.SubjectAlternativeName([x509.DNSName(name)]) if issuer else x509.BasicConstraints(True, None)
    certificate = (
        x509.CertificateBuilder(issuer_name, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - timedelta(hours=1))
        .not_valid_after(now + timedelta(hours=1))
        .add_extension(extension, critical=False)
        .sign(serialization.load_pem_private_key(issuer.key, None) if issuer else key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    return KeyPair(certificate.public_bytes(pem), key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain))
