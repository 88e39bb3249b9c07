import pytest

from hearthbeat_model.readings import alarms_in, sifted


@pytest.mark.parametrize(
    ("field", "real", "impossible"),
    [
        ("sensor.temperature", (-86, 90, 300, 480), (327.67, 328, 326.2, 655.35, -327.68, -127)),
        ("sensor.temperatureL2", (250,), (327.67,)),
        ("sensor.floorTemperature", (28,), (3276.7,)),
        ("sensor.rawTemperature", (32767,), ()),
        ("sensor.temperatureF", (327, 900), ()),
        ("sensor.humidity", (0, 103), (655.35, 255, -1)),
        ("sensor.battery", (0, 100), (127.5, 255)),
        ("sensor.illuminance", (0, 120_000), (3_576_021,)),
        ("sensor.co2", (40_000,), (65535,)),
        ("sensor.energy", (327.67, 655.35), ()),
        ("cover.position", (0, 100), (255,)),
    ],
)
def test_an_error_code_is_no_reading_and_an_extreme_one_is(field, real, impossible):
    for value in real:
        assert sifted({field: value}) == ({field: value}, {})
    for value in impossible:
        assert sifted({field: value, "sensor.open": True}) == (
            {"sensor.open": True},
            {field: value},
        )


def test_a_gas_meters_number_is_no_alarm():
    assert alarms_in({"sensor.gas": 1}) == []
