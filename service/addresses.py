"""DICOM peers and listening addresses, as the command line gives them."""

import re
from ipaddress import ip_address
from typing import NamedTuple

TITLE = r"(?P<title>[ -\[\]-~]{1,16})"  # printable ASCII, but for the backslash


class Peer(NamedTuple):
    title: str
    host: str
    port: int


class Caller(NamedTuple):
    title: str
    address: str


def peer(text: str) -> Peer:
    found = re.fullmatch(rf"{TITLE}@\[?(?P<host>[^@\s\[\]]+)\]?:(?P<port>[0-9]{{1,5}})", text)
    if not (found and found["title"].strip() and 0 < int(found["port"]) < 2**16):
        raise ValueError(f"{text!r} is not AE@HOST:PORT, such as PACS@10.0.0.5:104")
    return Peer(found["title"].strip(), found["host"], int(found["port"]))


def caller(text: str) -> Caller:
    found = re.fullmatch(rf"{TITLE}@(?P<address>[^@]+)", text)
    if not (found and found["title"].strip() and is_address(found["address"])):
        raise ValueError(f"{text!r} is not AE@IP, such as PACS@10.0.0.5")
    return Caller(found["title"].strip(), str(ip_address(found["address"])))


def is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


def is_loopback(host: str) -> bool:
    return host == "localhost" or (is_address(host) and ip_address(host).is_loopback)
