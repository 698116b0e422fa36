"""TLS contexts from certificates that are held in memory, as a kubeconfig's and a Secret's are."""

import ssl
import tempfile
from typing import NamedTuple


class KeyPair(NamedTuple):
    """Both are PEM."""

    certificate: bytes
    key: bytes


def client_context(authority: bytes = b"", pair: KeyPair | None = None, *, verify: bool = True) -> ssl.SSLContext:
    """Without an authority, the system's are trusted. Raises OSError or ValueError."""
    context = ssl.create_default_context(cadata=authority.decode("ascii", "ignore") or None)
    # From Python 3.13 the default refuses a CA without key identifiers, such as some of EKS's. Chain and name are
    # still checked.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    if pair:
        with tempfile.NamedTemporaryFile() as file:  # OpenSSL is given a key only by its path
            file.write(b"\n".join(pair))
            file.flush()
            context.load_cert_chain(file.name)
    return context
