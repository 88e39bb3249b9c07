"""The echo by which a hub learns the platform's time. It is answered on both channels."""

from typing import Literal

from pydantic import AwareDatetime

from hearthbeat_model.document import Message


class Echo(Message):
    type: Literal["echo"] = "echo"
    nonce: str


class EchoReply(Message):
    type: Literal["echo_reply"] = "echo_reply"
    nonce: str
    time: AwareDatetime
