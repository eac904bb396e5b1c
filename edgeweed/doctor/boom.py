"""A section of a wide boom: its key, and the address of its leader. No message is sent, so no work is disturbed."""

import errno
import socket
import ssl
from collections.abc import Iterator
from pathlib import Path

from edgeweed.boom.keys import SectionKey, read_key
from edgeweed.config.boom import BoomSettings, leader_address
from edgeweed.core.errors import InputError, first_line
from edgeweed.core.extras import need_boom
from edgeweed.doctor.finding import Finding
from edgeweed.link.network import Address

_ANSWER_S = 3.0
_COPY = "copy this section's folder again, from those that edgeweed boom write made"


def check(boom: BoomSettings | None, answer_s: float = _ANSWER_S) -> Iterator[Finding]:
    if boom is None:
        return
    address = leader_address(boom.address)
    try:
        need_boom()
        key = read_key(Path(boom.key))
    except InputError as error:
        yield Finding.of_error("boom key", error)
        return
    yield (of_key := _key(boom, key, address))
    if boom.leads:
        yield _own_address(address)
    elif of_key.level != "failed":
        yield _leader(boom, key, address, answer_s)


def _key(boom: BoomSettings, key: SectionKey, address: Address) -> Finding:
    from cryptography import x509

    try:
        certificate = x509.load_pem_x509_certificate(key.certificate)
        _client(boom, key)
    except (ValueError, ssl.SSLError):
        return Finding("boom key", "failed", f"{boom.key} is damaged", _COPY)
    owner = certificate.subject.rfc4514_string().removeprefix("CN=")
    names = (each.value for each in certificate.extensions if isinstance(each.value, x509.SubjectAlternativeName))
    hosts = [
        str(host) for each in names for host in each.get_values_for_type(x509.IPAddress)
    ]  # only a leader's has one
    if owner != f"section {boom.section}" or bool(hosts) != boom.leads:
        found = (
            f"it was made for {owner} as {'the leader' if hosts else 'a follower'}, and this is section {boom.section}"
        )
        return Finding("boom key", "warning" if not (hosts or boom.leads) else "failed", found, _COPY)
    if hosts and address.host not in hosts:
        mend = "put that in [boom] address, or run edgeweed boom write again and copy every key"
        return Finding("boom key", "failed", f"it was made for a leader at {hosts[0]}, not at {address.host}", mend)
    return Finding("boom key", "ok", f"it is that of {owner}")


def _own_address(address: Address) -> Finding:
    try:
        socket.create_server((address.host, address.port)).close()
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            mend = "unless that is edgeweed, stop it, or choose another port in every section's [boom] address"
            return Finding("boom address", "warning", f"a program already listens at {address}", mend)
        mend = f"give this computer the fixed address {address.host} on the boom's network, and plug its cable in"
        return Finding("boom address", "failed", f"cannot listen at {address} ({first_line(error)})", mend)
    return Finding("boom address", "ok", f"this computer can lead at {address}")


def _leader(boom: BoomSettings, key: SectionKey, address: Address, answer_s: float) -> Finding:
    try:
        with socket.create_connection((address.host, address.port), answer_s) as plain:
            _client(boom, key).wrap_socket(plain, server_hostname=address.host).close()
    except ConnectionRefusedError:
        mend = f"start edgeweed run on section {boom.leader}, and check again"
        return Finding("boom leader", "warning", f"{address.host} is there, but nothing listens at {address}", mend)
    except ssl.SSLCertVerificationError:
        mend = "every section's key must come from one run of edgeweed boom write; copy them all again"
        return Finding("boom leader", "failed", f"the computer at {address} has another boom's key", mend)
    except OSError as error:
        mend = "check the cable, that the leader is on, and [boom] address"
        return Finding("boom leader", "failed", f"no leader answers at {address} ({first_line(error)})", mend)
    return Finding("boom leader", "ok", f"it answers at {address}, with this boom's key")


def _client(boom: BoomSettings, key: SectionKey) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=key.authority.decode(errors="replace"))
    context.load_cert_chain(boom.key)
    return context
