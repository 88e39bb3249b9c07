"""The home and hub that `hearthbeat up` makes on its first start with a route."""

import re
from importlib import resources

import tzlocal

from hearthbeat_cli.failure import Failure
from hearthbeat_cli.operating.data_folder import HUB, HUB_ID, DataFolder
from hearthbeat_cli.operating.staff_api import Json, StaffApi


async def find_or_make_hub(api: StaffApi, folder: DataFolder) -> Json:
    """Find or make the home's hub. Every step can be repeated, in case a start is cut short."""
    marker = folder.path / HUB_ID
    if marker.exists():
        found = await api.get(f"/devices/{marker.read_text().strip()}")
        # A factory's hub that was released still exists, in no home.
        if found.status_code != 404 and found.raise_for_status().json()["propertyId"]:
            return dict(found.json())
    hub = await _hub_of(api, folder, f"/properties/{(await _home(api))['id']}")
    folder.write(HUB_ID, hub["id"])
    return hub


async def _home(api: StaffApi) -> Json:
    """The staff account's only home, or else a new one. Other people's are never taken."""
    me = (await api.call("GET", "/users/me"))["id"]
    owned = [
        home
        for home in await api.items("/properties")
        for member in await api.items(f"/properties/{home['id']}/members")
        if (member["userId"], member["role"]) == (me, "owner")
    ]
    if len(owned) == 1:
        return owned[0]
    body = {"name": "Home", **place_of(tzlocal.get_localzone_name() or "UTC"), "placeGuessed": True}
    return dict(await api.call("POST", "/properties", body))


async def _hub_of(api: StaffApi, folder: DataFolder, home: str) -> Json:
    if not (assigned := (await api.call("GET", f"{home}/hub"))["deviceId"]):
        return dict(await api.call("POST", f"{home}/devices", {"name": "Hub", "kind": "hub"}))
    hub: Json = await api.call("GET", f"/devices/{assigned}")
    # A hub's file holds its variables and waiting runs, and a new password would cut that hub off.
    if hub["lastSeen"] and not (folder.path / HUB / f"{assigned}.sqlite3").exists():
        raise Failure(
            "This home has a hub that runs by itself. To keep it so, leave the routes out. To run "
            f"it here, stop it, move its --data folder to {folder.path / HUB}, and start again."
        )
    return hub


def place_of(zone: str) -> Json:
    """The time zone, with the position of its main city until the household gives its own."""
    tzdata = resources.files("tzdata")
    if zone not in tzdata.joinpath("zones").read_text().split():
        zone = "UTC"
    # Such as +513030-0000731: degrees, minutes, and perhaps seconds.
    line = rf"\t([-+]\d\d)(\d\d)\d*([-+]\d\d\d)(\d\d)\d*\t{re.escape(zone)}\s"
    city = re.search(line, tzdata.joinpath("zoneinfo/zone.tab").read_text("utf-8"))
    latitude, longitude = (_degrees(*city.group(at, at + 1)) if city else 0 for at in (1, 3))
    return {"timeZone": zone, "latitude": latitude, "longitude": longitude}


def _degrees(whole: str, minutes: str) -> float:
    return round(int(whole) + int(whole[0] + minutes) / 60, 2)
