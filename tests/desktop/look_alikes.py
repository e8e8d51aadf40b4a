"""Seeded pictures of a search field over two results: the identifier that it holds, and a look-alike."""

import io
import random
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

FONTS = [
    "DejaVuSans",
    "DejaVuSans-Bold",
    "DejaVuSansMono",
    "DejaVuSerif",
    "LiberationSans-Regular",
    "LiberationSerif-Regular",
    "LiberationMono-Regular",
]
# In pixels: 9 and 10 points at 100%, then 10 points at 125% and 150%.
SIZES = (12, 13, 16, 20)
QUALITIES = (70, 80, 90, 95)
CONFUSIONS = [
    *zip("00000O11I582635C", "OOODQQlIlSBZG86c", strict=True),
    ("rn", "m"),
    ("VV", "W"),
    ("11", "1"),
    ("-", "_"),
]
SHAPES = ("A-####", "AA######", "####-###", "AAA-##-###", "########")
PANEL, BLUE = (239, 239, 239), (48, 120, 198)


@dataclass
class Pair:
    wanted: str
    other: str
    font: str
    size: int
    quality: int
    # The look-alike is listed first; the results are selected; they begin between two pixels.
    is_swapped: bool
    is_selected: bool
    offset: float
    margin: int


def pairs(count, seed):
    rng = random.Random(seed)
    for _ in range(count):
        letters = [
            rng.choice({"A": "ABCDEFGHJKMNPRSTUVWXYZ", "#": "0123456789"}.get(c, c))
            for c in rng.choice(SHAPES)
        ]
        at = rng.randrange(len(letters) + 1)
        both = rng.sample(rng.choice(CONFUSIONS), 2)
        at = min(max(at, 1), len(letters) - 1) if "-" in both else at
        wanted, other = ("".join([*letters[:at], one, *letters[at:]]) for one in both)
        looks = (rng.choice(FONTS), rng.choice(SIZES), rng.choice(QUALITIES))
        places = (rng.random() < 0.5, rng.random() < 0.25, rng.choice((0, 0, 0, 0.5)), rng.randrange(8))
        yield Pair(wanted, other, *looks, *places)


@cache
def font(name, size):
    return ImageFont.truetype(next(Path("/usr/share/fonts").rglob(f"{name}.ttf")), size)


def draw(pair, typed, is_copying):
    """The field holds `typed`, and with `is_copying` that is selected."""
    face, line, left = font(pair.font, pair.size), 2 * pair.size, 8 + pair.margin
    picture = Image.new("RGB", (18 * pair.size, 5 * line + 16), PANEL)
    pen = ImageDraw.Draw(picture)
    pen.rectangle((left, left, left + 15 * pair.size, left + line), "white", (150, 150, 150))
    at = (left + 5, left + line // 2)
    if is_copying:
        reach = pair.size * 0.62
        pen.rectangle((at[0] - 1, at[1] - reach, at[0] + face.getlength(typed), at[1] + reach), BLUE)
    pen.text(at, typed, "white" if is_copying else "black", face, anchor="lm")
    if pair.is_selected:
        pen.rectangle((0, 2 * line, picture.width, picture.height), BLUE)
    for row, text in enumerate((pair.other, pair.wanted) if pair.is_swapped else (pair.wanted, pair.other)):
        at = (11 + 3 * row + pair.offset, (3 + row) * line + row)
        pen.text(at, text, "white" if pair.is_selected else "black", face, anchor="lm")
    lossy = io.BytesIO()
    picture.save(lossy, "JPEG", quality=pair.quality)
    return Image.open(lossy)
