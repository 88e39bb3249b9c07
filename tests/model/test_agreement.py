import pytest

from hearthbeat_model.agreement import agrees
from hearthbeat_model.state import Limit

WARM = Limit(min=2202, max=4000)


@pytest.mark.parametrize(
    ("field", "wanted", "limit", "done", "not_done"),
    [
        ("cover.position", 100, None, 99, 96),
        ("cover.position", 0, None, 1, 4),
        ("light.brightness", 50, None, 49, 48),
        ("light.brightness", 45, Limit(step=20), 40, 60),
        ("light.colorTemp", 2000, WARM, 2202, 2700),
        ("light.colorTemp", 6500, WARM, 4000, 3500),
        ("light.colorTemp", 15000, None, 14800, 14000),
        ("light.color", "#0000ff", None, "#0b00ff", "#8000ff"),
        ("light.color", "#0000ff", None, "#0955FF", "#0088ff"),
        ("light.color", "#00ff00", None, "#00ff42", "#aaff00"),
        ("light.color", "#800000", None, "#ff0000", "#000000"),
        ("thermostat.target", 21.4, Limit(step=1), 21, 22),
        ("thermostat.target", 21, None, 21.3, 21.5),
        ("thermostat.target", 70, Limit(max=30), 70, 30),
        ("thermostat.mode", "heat", None, "HEAT", "cool"),
        ("light.on", True, None, True, 1),
    ],
)
def test_a_value_is_compared_at_the_things_resolution_and_range(
    field, wanted, limit, done, not_done
):
    assert agrees(field, wanted, done, limit)
    assert not agrees(field, wanted, not_done, limit)
