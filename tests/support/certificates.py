"""A certificate authority, made anew for each run."""

import datetime
import ipaddress

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import pkcs12

from sandboxlib.system import HOST

PEM = serialization.Encoding.PEM
LOOPBACK = x509.IPAddress(ipaddress.ip_address(HOST))


def _name(common_name):
    return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, common_name)])


def _encryption(password):
    return (
        serialization.BestAvailableEncryption(password.encode()) if password else serialization.NoEncryption()
    )


def split_pem(file):
    """A user mapping's options, from a file that Authority.issue() made."""
    key, mark, certificate = file.read_text().partition("-----BEGIN CERTIFICATE")
    return {"ssl_cert_pem": mark + certificate, "ssl_key_pem": key}


def keystore(file, password):
    """The path of a PKCS#12 copy of a file that Authority.issue() made without a password."""
    key = serialization.load_pem_private_key(file.read_bytes(), None)
    certificate = x509.load_pem_x509_certificate(file.read_bytes())
    copy = file.with_suffix(".p12")
    copy.write_bytes(
        pkcs12.serialize_key_and_certificates(None, key, certificate, None, _encryption(password))
    )
    return copy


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

    def issue(self, name, host=LOOPBACK, password=None, file_name=None):
        """The path of a PEM file with a new key and its certificate."""
        key = ec.generate_private_key(ec.SECP256R1())
        file = self._folder / f"{self._name}-{file_name or name}.pem"
        file.write_bytes(
            key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, _encryption(password))
            + self._sign(name, key, x509.SubjectAlternativeName([host]))
        )
        return file

    def revocation_list(self, *files, days=1):
        """As PEM text, for the certificates in these files. It expires in so many days."""
        now = datetime.datetime.now(datetime.UTC)
        earlier = now - datetime.timedelta(days=2)
        serials = [x509.load_pem_x509_certificate(file.read_bytes()).serial_number for file in files]
        builder = x509.CertificateRevocationListBuilder(
            _name(self._name),
            earlier,
            now + datetime.timedelta(days=days),
            revoked_certificates=[
                x509.RevokedCertificateBuilder(serial, earlier).build() for serial in serials
            ],
        )
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM).decode()
