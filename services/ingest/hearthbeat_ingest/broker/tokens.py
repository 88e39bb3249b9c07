"""The signed tokens of nats-server's auth callout: its question, and ingest's answer."""

import base64
import json
from collections.abc import Mapping
from dataclasses import dataclass

import nkeys

from hearthbeat_ingest.broker.config import ACCOUNT, issuer_of
from hearthbeat_ingest.core.access import ConnectionAttempt

_UNLIMITED = {"subs": -1, "data": -1, "payload": -1}


@dataclass(frozen=True, slots=True)
class AuthRequest:
    attempt: ConnectionAttempt
    node: str
    # Made by the node for this one connection, so that an answer cannot be used again.
    user_key: str


def read_question(token: bytes) -> AuthRequest:
    """Read an auth request.

    Its signature is not checked, because only the broker may publish on that subject.
    """
    claims = json.loads(base64.urlsafe_b64decode(token.split(b".")[1] + b"=="))["nats"]
    client, options = claims["client_info"], claims["connect_opts"]
    attempt = ConnectionAttempt(
        username=options.get("user", ""),
        client_id=client.get("mqtt_id", ""),
        is_mqtt=client.get("type") == "mqtt",
        password=options.get("pass", ""),
    )
    return AuthRequest(attempt, claims["server_id"]["id"], claims["user_nkey"])


class Signer:
    def __init__(self, signing_seed: str) -> None:
        self._keys = nkeys.from_seed(signing_seed.encode())
        self._issuer = issuer_of(signing_seed)

    def admit(
        self, question: AuthRequest, label: str, publish: list[str], subscribe: list[str]
    ) -> bytes:
        rights = {"pub": {"allow": publish}, "sub": {"allow": subscribe}, **_UNLIMITED}
        user = self._sign(question, {"aud": ACCOUNT, "name": label}, {"type": "user", **rights})
        return self._answer(question, {"jwt": user.decode()})

    def refuse(self, question: AuthRequest, cause: str) -> bytes:
        return self._answer(question, {"error": cause})

    def _answer(self, question: AuthRequest, verdict: dict[str, str]) -> bytes:
        content = {"type": "authorization_response", **verdict}
        return self._sign(question, {"aud": question.node}, content)

    def _sign(
        self, question: AuthRequest, about: Mapping[str, str], content: Mapping[str, object]
    ) -> bytes:
        claims = {
            "iss": self._issuer,
            "sub": question.user_key,
            **about,
            "nats": {"version": 2, **content},
        }
        header = b'{"typ":"JWT","alg":"ed25519-nkey"}'
        signed = b".".join(map(_encoded, (header, json.dumps(claims).encode())))
        return signed + b"." + _encoded(self._keys.sign(signed))


def _encoded(content: bytes) -> bytes:
    return base64.urlsafe_b64encode(content).rstrip(b"=")
