"""A certificate authority, made anew for each run."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from sandboxlib.system import HOST

PEM = serialization.Encoding.PEM
LOOPBACK = x509.IPAddress(ipaddress.ip_address(HOST))


def _name(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


class Authority:
    def __init__(self, folder, name):
        self._folder = folder
        self._name = name
        self._key = ec.generate_private_key(ec.SECP256R1())
        self.certificate = folder / f"{name}.pem"
        self.certificate.write_bytes(self._sign(name, self._key, x509.BasicConstraints(True, None)))

    def _sign(self, name, key, extension):
        now = datetime.datetime.now(datetime.UTC)
        day = datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            _name(self._name),
            _name(name),
            key.public_key(),
            x509.random_serial_number(),
            now - day,
            now + day,
        )
        return (
            builder.add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
            .public_bytes(PEM)
        )

    def issue(self, name, host=LOOPBACK, password=None):
        """The path of a PEM file with a new key and its certificate."""
        key = ec.generate_private_key(ec.SECP256R1())
        encryption = (
            serialization.BestAvailableEncryption(password.encode())
            if password
            else serialization.NoEncryption()
        )
        file = self._folder / f"{self._name}-{name}.pem"
        file.write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)
            + self._sign(name, key, x509.SubjectAlternativeName([host]))
        )
        return file
