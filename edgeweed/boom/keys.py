"""Each section's key file: its private key, its certificate, and that of the authority which signed the whole boom's.

The authority's own key is never stored, so no computer can be added to a boom without new keys for all of them.
"""

import datetime
import ipaddress
import re
import stat
from pathlib import Path
from typing import NamedTuple

from edgeweed.core.errors import InputError, first_line
from edgeweed.core.extras import need_boom
from edgeweed.core.inputs import read_input

_HEAD = b"edgeweed boom key, version 1. Keep it secret: whoever has it can join this boom.\n"
_BLOCK = re.compile(rb"-----BEGIN [A-Z ]+-----.+?-----END [A-Z ]+-----", re.DOTALL)
_MOST_BYTES = 16_384
_MEND = "copy this section's file from the folder that edgeweed boom write made"
# A computer with no network may start in 1970, and its boom must work all the same.
_FROM, _UNTIL = (datetime.datetime(year, 1, 1, tzinfo=datetime.timezone.utc) for year in (1970, 9999))


class SectionKey(NamedTuple):
    """Each is PEM."""

    private_key: bytes
    certificate: bytes
    authority: bytes


def make_keys(sections: int, leader: int, leader_host: str) -> list[bytes]:
    """The files, from the left. Only the leader's can be listened with, and only at that address."""
    need_boom()
    from cryptography import x509
    from cryptography.hazmat.primitives import hashes, serialization
    from cryptography.hazmat.primitives.asymmetric import ec
    from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

    def named(text: str) -> x509.Name:
        return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, text)])

    pem, authority_key = serialization.Encoding.PEM, ec.generate_private_key(ec.SECP256R1())

    def certify(name: str, key: ec.EllipticCurvePrivateKey, *extensions: x509.ExtensionType) -> bytes:
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(named("edgeweed boom"), named(name), key.public_key(), serial, _FROM, _UNTIL)
        builder = builder.add_extension(x509.BasicConstraints(key is authority_key, None), critical=True)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(authority_key, hashes.SHA256()).public_bytes(pem)

    authority, files = certify("edgeweed boom", authority_key), []
    for section in range(1, sections + 1):
        key, leads = ec.generate_private_key(ec.SECP256R1()), section == leader
        use = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH if leads else ExtendedKeyUsageOID.CLIENT_AUTH])
        address = [x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(leader_host))])] * leads
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        files.append(_HEAD + secret + certify(f"section {section}", key, use, *address) + authority)
    return files


def read_key(path: Path) -> SectionKey:
    try:
        data, mode = read_input(path, "a key", _MOST_BYTES, _MEND), path.stat().st_mode
    except OSError as error:
        raise InputError(f"cannot read the [boom] key {path}: {first_line(error)}; {_MEND}") from None
    if mode & (stat.S_IRWXO | stat.S_IWGRP):
        raise InputError(f"other users can get at the [boom] key; run: chmod 600 {path}")
    if len(blocks := _BLOCK.findall(data)) != len(SectionKey._fields):
        raise InputError(f"{path} is not a whole [boom] key; {_MEND}")
    return SectionKey(*blocks)
