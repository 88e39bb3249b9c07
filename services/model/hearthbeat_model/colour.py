"""`#rrggbb` as a lamp's chromaticity. Brightness is a field of its own, so it is left out."""

import colorsys

Triple = tuple[float, float, float]

# IEC 61966-2-1: linear sRGB to CIE XYZ, and back.
TO_XYZ = ((0.4124, 0.3576, 0.1805), (0.2126, 0.7152, 0.0722), (0.0193, 0.1192, 0.9505))
FROM_XYZ = ((3.2406, -1.5372, -0.4986), (-0.9689, 1.8758, 0.0415), (0.0557, -0.2040, 1.0570))


def to_xy(colour: str) -> tuple[float, float]:
    linear = [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in _parse(colour)]
    x, y, z = _multiply(TO_XYZ, linear)
    return round(x / (x + y + z), 4), round(y / (x + y + z), 4)


def from_xy(x: float, y: float) -> str:
    linear = [max(c, 0.0) for c in _multiply(FROM_XYZ, [x, y, 1 - x - y])]
    scaled = [c / max(linear) for c in linear]
    return _spell([c * 12.92 if c <= 0.0031308 else 1.055 * c ** (1 / 2.4) - 0.055 for c in scaled])


def white_xy(kelvin: float) -> tuple[float, float]:
    """Where a white lies, by Krystek's fit of the Planckian locus."""
    t = kelvin
    u = (0.860117757 + 1.54118254e-4 * t + 1.28641212e-7 * t * t) / (
        1 + 8.42420235e-4 * t + 7.08145163e-7 * t * t
    )
    v = (0.317398726 + 4.22806245e-5 * t + 4.20481691e-8 * t * t) / (
        1 - 2.89741816e-5 * t + 1.61456053e-7 * t * t
    )
    return 3 * u / (2 * u - 8 * v + 4), 2 * v / (2 * u - 8 * v + 4)


def to_hue_saturation(colour: str) -> tuple[int, int]:
    hue, saturation, _ = colorsys.rgb_to_hsv(*_parse(colour))
    return round(hue * 360), round(saturation * 100)


def from_hue_saturation(hue: float, saturation: float) -> str:
    return _spell(list(colorsys.hsv_to_rgb(hue % 360 / 360, min(max(saturation, 0), 100) / 100, 1)))


def _parse(colour: str) -> list[float]:
    channels = bytes.fromhex(colour.removeprefix("#"))
    if len(channels) != 3 or not any(channels):
        raise ValueError("a lamp's colour is #rrggbb, and not black")
    return [channel / max(channels) for channel in channels]


def _spell(channels: list[float]) -> str:
    return "#" + bytes(round(channel * 255) for channel in channels).hex()


def _multiply(matrix: tuple[Triple, Triple, Triple], vector: list[float]) -> list[float]:
    return [sum(a * b for a, b in zip(row, vector, strict=True)) for row in matrix]
