from tests.liveness.peers import lamp


async def test_a_replacement_shows_once_in_the_revision_that_has_its_effects(home, hub):
    await hub.list_things(lamp("a", "Desk"), lamp("b", "0x01"))
    old = await home.thing("a")
    await home.edit("a", on_wall_switch=True)
    past = (await home.call("GetEndpointHistory", id=old.id)).history.items
    new_id = (await home.thing("b")).id
    for _ in range(2):
        await home.call("ReplaceEndpoint", id=old.id, with_id=new_id)

    seen = await home.call("GetHome")
    assert [(r.revision, r.old_id, r.new_id) for r in seen.replacements] == [
        (seen.revision, old.id, new_id)
    ]
    await hub.list_things(lamp("a", "Desk"), lamp("b", "0x01"))
    was, new = await home.thing("a"), await home.thing("b")
    assert (was.name, was.enabled) == ("Desk (replaced)", False)
    assert (new.name, new.on_wall_switch) == ("Desk", True)
    assert (await home.call("GetEndpointHistory", id=new_id)).history.items[1:] == past[:]
