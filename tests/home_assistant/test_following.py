"""One of the home's people, who follows a person of Home Assistant's."""

from hearthbeat_model import thing_messages as things
from tests.home_assistant.rig import Rig


def test_a_follower_is_where_home_assistant_says_also_after_a_restart():
    def told():
        reports = (report for batch in rig.of(things.States) for report in batch.reports)
        own = [report.state for report in reports if report.address == "person:ada"]
        return {field: value for state in own for field, value in state.items()}

    rig = Rig()
    rig.assistant.add("person.ada", "Work", latitude=51.5, longitude=0)
    rig.start()
    rig.run(5)
    ada = things.OwnThing(address="person:ada", stamp=1, tenure=1, follows="ha:person.ada")
    rig._inbox.append([things.Hold(things=(ada,))])
    rig.run(1)
    assert told() == {"person.home": False, "person.place": "Work"}
    rig.start()
    rig.run(5)
    rig.report("person.ada", "home")
    assert told() == {"person.home": True, "person.place": "home"}
