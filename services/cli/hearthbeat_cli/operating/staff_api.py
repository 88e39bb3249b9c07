"""The HTTP API as the staff account, for what `hearthbeat up` sets up by itself."""

from typing import Any

import httpx

from hearthbeat_cli.failure import Failure

Json = dict[str, Any]


class StaffApi(httpx.AsyncClient):
    def __init__(self, url: str, token: str) -> None:
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=url, headers=headers, timeout=30, trust_env=False)

    async def call(self, method: str, path: str, body: Json | None = None) -> Any:
        response = await self.request(method, path, json=body)
        if response.is_error:
            raise Failure(f"Could not {method} {path}: {response.text}")
        return response.json() if response.content else None

    async def items(self, path: str) -> list[Json]:
        return list((await self.call("GET", f"{path}?pageSize=1000"))["items"])

    async def by_name(self, path: str) -> dict[str, Json]:
        return {item["name"]: item for item in await self.items(path)}

    async def ensure(self, path: str, body: Json) -> Json:
        """The item of that name, created if it is not there."""
        found: Json = (await self.by_name(path)).get(body["name"]) or await self.call(
            "POST", path, body
        )
        return found

    async def hub_url(self, hub_id: str, broker: str) -> str:
        """Give the hub a new password, so that none has to be kept, and return its `--platform`."""
        login = (await self.call("POST", f"/devices/{hub_id}/credentials"))["mqtt"]
        return f"mqtt://{login['username']}:{login['password']}@{broker}"
