"""How Zenoh is set up for a team, and the limits of the link."""

from collections.abc import Mapping

from service.team.address import split_address

AUTHORITY, CERTIFICATE, KEY = "authority.pem", "certificate.pem", "key.pem"
MAX_PACKET_BYTES = 128_000
PACKETS_PER_S = 20  # from each member
BYTES_PER_S = 64_000
BURST_S = 4.0
PACKET, WARNING, NOTICE = "P", "W", "N"  # what a line from the radio process begins with
_SILENCE_MS = 6000  # then a link is made afresh, which is quicker than TCP's own backing off


def topic(name: str) -> str:
    return f"tiercel/team/{name}"


def common_name(name: str) -> str:
    """Zenoh also trusts the web's authorities when it dials. None of them signs a name like this."""
    return f"tiercel member {name}"


def zenoh_config(addresses: Mapping[str, str], me: str) -> dict[str, object]:
    """The files are named from within their folder: Zenoh gives `;` in a path a meaning of its own."""
    # Of each pair one dials, chosen by name so that they meet even if their files list them in other orders.
    dialled = [f"tls/{address.lower()}" for name, address in addresses.items() if name < me]
    return {
        "mode": "peer",
        "listen": {
            "endpoints": [f"tls/{_listening(addresses[me])}"],
            "timeout_ms": 0,
            "exit_on_failure": True,
        },
        "connect": {
            "endpoints": dialled,
            "timeout_ms": -1,
            "exit_on_failure": False,
            "retry": {"period_init_ms": 250, "period_max_ms": 2000, "period_increase_factor": 2},
        },
        "open": {"return_conditions": {"connect_scouted": False, "declares": False}},
        "scouting": {"multicast": {"enabled": False}, "gossip": {"enabled": False}},
        "adminspace": {"enabled": False},
        "timestamping": {"enabled": False},
        "access_control": _access_control([name for name in addresses if name != me], me),
        "transport": {
            "unicast": {
                "open_timeout": _SILENCE_MS,
                "accept_timeout": _SILENCE_MS,
                "max_sessions": 4 * len(addresses),  # a restarted member's old session lingers
                "qos": {"enabled": False},
            },
            "shared_memory": {"enabled": False},
            "link": {
                "protocols": ["tls"],
                "tx": {"lease": _SILENCE_MS, "queue": {"size": {"data": 4}}},
                "rx": {"max_message_size": MAX_PACKET_BYTES + 1000},
                "tls": {
                    "enable_mtls": True,
                    "verify_name_on_connect": True,
                    "root_ca_certificate": AUTHORITY,
                    "listen_certificate": CERTIFICATE,
                    "listen_private_key": KEY,
                    "connect_certificate": CERTIFICATE,
                    "connect_private_key": KEY,
                    "so_sndbuf": MAX_PACKET_BYTES,
                },
            },
        },
    }


def _listening(address: str) -> str:
    """A machine often resolves its own name to loopback, so a name means every interface."""
    host, port = split_address(address)
    return f"0.0.0.0:{port}" if isinstance(host, str) and host != "localhost" else address.lower()


def _access_control(peers: list[str], me: str) -> dict[str, object]:
    """A listed member's certificate may read, and write under its own name. All else is denied."""

    def rule(name: str, message: str, flows: list[str], key: str) -> dict[str, object]:
        return {"id": name, "permission": "allow", "messages": [message], "flows": flows, "key_exprs": [key]}

    rules = [
        rule("subscribe", "declare_subscriber", ["ingress", "egress"], topic("*")),
        rule("send", "put", ["egress"], topic(me)),
        *(rule(f"hear {name}", "put", ["ingress"], topic(name)) for name in peers),
    ]
    return {
        "enabled": True,
        "default_permission": "deny",
        "rules": rules,
        "subjects": [{"id": name, "cert_common_names": [common_name(name)]} for name in peers],
        "policies": [{"rules": ["subscribe", "send", f"hear {name}"], "subjects": [name]} for name in peers],
    }
