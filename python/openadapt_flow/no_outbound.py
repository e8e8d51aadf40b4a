"""No-outbound mode for Python code in this process, such as plugins. Every decision is Rust's."""

import contextlib
import functools
import ipaddress
import os
import socket
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from . import _native

ENV_MODE = "OPENADAPT_NO_OUTBOUND"
ENV_ALLOW = "OPENADAPT_NO_OUTBOUND_ALLOW"
ENV_ALLOW_FILE = "OPENADAPT_NO_OUTBOUND_ALLOW_FILE"
ENV_LOG = "OPENADAPT_NO_OUTBOUND_LOG"

Network = ipaddress.IPv4Network | ipaddress.IPv6Network
_T = TypeVar("_T")

_SENDS = {"socket.connect", "socket.sendto", "socket.sendmsg"}
_LOOKUPS = {"socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"}
_installing = threading.Lock()
_installed = False


class OutboundBlocked(PermissionError):
    """No-outbound mode refused a connection or a name lookup."""


def enabled(env: Mapping[str, str] | None = None) -> bool:
    """Whether the variables ask for the mode. A value that is neither on nor off is a `ValueError`."""
    return _native.outbound_switch(_variables(env).get(ENV_MODE, ""))


def enforce(env: Mapping[str, str] | None = None) -> None:
    """Turns the mode on for good, in Python and in Rust. A broken allow list is a `ValueError`."""
    _native.outbound_enforce(_variables(env))
    _install()


def enforce_from_env(env: Mapping[str, str] | None = None) -> bool:
    """Calls `enforce` if the variables ask for it, and says whether they did."""
    if wanted := enabled(env):
        enforce(env)
    return wanted


def installed() -> bool:
    return _installed and _native.outbound_is_on()


def blocked_count() -> int:
    """How many connections and lookups this process has refused, in Python and in Rust."""
    return _native.outbound_refusals()


def resolve(host: str, port: int) -> str:
    """The address to give a client that Python cannot see into. With the mode off, `host` itself."""
    return (_decide(_native.outbound_resolve, host, port) or [host])[0]


def allow_from_env(env: Mapping[str, str] | None = None) -> tuple[Network, ...]:
    return tuple(map(ipaddress.ip_network, _native.outbound_networks(_variables(env))))


def parse_allow(value: str | None) -> tuple[Network, ...]:
    return allow_from_env({ENV_ALLOW: value or ""})


def host_is_local(host: object, allow: Sequence[Network] = ()) -> bool:
    return not host or _native.outbound_allows({ENV_ALLOW: ",".join(map(str, allow))}, _text(host))


def _variables(env: Mapping[str, str] | None) -> dict[str, str]:
    given = os.environ if env is None else env
    return {name: str(value) for name, value in given.items() if name.startswith(ENV_MODE)}


def _text(host: object) -> str:
    return host.decode(errors="replace") if isinstance(host, bytes | bytearray) else str(host)


def _port(port: object) -> int | None:
    return port if isinstance(port, int) and 0 <= port < 1 << 16 else None


def _decide(ask: Callable[..., _T], *question: object) -> _T:
    try:
        return ask(*question)
    except PermissionError as refusal:
        raise OutboundBlocked(str(refusal)) from None


def _audit(event: str, args: tuple[Any, ...]) -> None:
    if event in _LOOKUPS:
        peer = args
    elif event in _SENDS or event == "socket.getnameinfo":
        peer = args[-1]
    else:
        return
    # Any other address is a Unix socket's, or that of a socket which is connected already.
    if isinstance(peer, tuple) and peer and peer[0] is not None:
        _decide(_native.outbound_check, event, _text(peer[0]), _port(peer[1]) if peer[1:] else None)


def _pinned(host: Any, port: object, family: int) -> Any:
    """Puts its address in the place of a name, which the system would ask a name server for."""
    name = _text(host or "")
    with contextlib.suppress(ValueError):
        if name in ("", "localhost") or ipaddress.ip_address(name):
            return host
    found = _decide(_native.outbound_resolve, name, _port(port) or 0) or [host]
    return min(found, key=lambda address: (":" in _text(address)) != (family == socket.AF_INET6))


def _pin_in_method(name: str, place: int) -> None:
    """These methods look a name up before they raise their audit event."""
    method = getattr(socket.socket, name)

    @functools.wraps(method)
    def pinning(self: socket.socket, *args: Any) -> Any:
        given = list(args)
        peer = given[place] if len(given) > max(place, 0) else None
        if isinstance(peer, tuple) and peer[1:] and self.family in (socket.AF_INET, socket.AF_INET6):
            given[place] = (_pinned(peer[0], peer[1], self.family), *peer[1:])
        return method(self, *given)

    setattr(socket.socket, name, pinning)


def _install() -> None:
    """All of this lets everything pass for as long as the mode is off."""
    global _installed
    with _installing:
        if _installed:
            return
        sys.addaudithook(_audit)
        for name, place in {"connect": 0, "connect_ex": 0, "sendto": -1, "sendmsg": 3}.items():
            if hasattr(socket.socket, name):
                _pin_in_method(name, place)
        look_up = socket.getaddrinfo

        @functools.wraps(look_up)
        def getaddrinfo(host: Any, port: Any, family: int = 0, *args: Any, **more: Any) -> Any:
            return look_up(_pinned(host, port, family), port, family, *args, **more)

        socket.getaddrinfo = getaddrinfo
        # A proxy at an allowed address would carry a request anywhere.
        os.environ["no_proxy"] = os.environ["NO_PROXY"] = "*"  # noqa: SIM112
        _installed = True


def _on_import() -> None:
    if sys.argv[1:3] == ["service", "run"]:
        # It brings an allow list of its own, which must be the first to be read.
        return _install()
    try:
        enforce_from_env()
    except ValueError:
        # The command says so itself, with its own exit status, and can mend the file.
        program = sys.orig_argv[-len(sys.argv)] if sys.argv[0] == "-m" else sys.argv[0]
        if os.path.splitext(os.path.basename(program))[0] not in ("openadapt-flow", "openadapt_flow"):
            raise
        _install()
