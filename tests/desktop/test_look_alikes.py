"""The pixel reader's own decision, on drawn identifiers. Only the session and its clipboard are stand-ins."""

import json
import os
import subprocess
from collections import Counter

import pytest
from look_alikes import draw, pairs
from remote import MODELS
from support.paths import COMMAND

pytestmark = pytest.mark.desktop

COUNT = int(os.environ.get("LOOK_ALIKE_PAIRS", "1000"))
# What the reader types to see how a font draws I and l.
SAMPLES = ("xIx", "xlx")


def kind(pair):
    if pair.offset:
        return "glyphs spaced differently"
    return "with I or l" if {"I", "l"} & set(pair.wanted) else "others"


@pytest.mark.timeout(2400)
def test_no_look_alike_is_taken_for_the_identifier(tmp_path):
    cases, lines = list(pairs(COUNT, seed=9)), ""
    for number, pair in enumerate(cases):
        folder = tmp_path / str(number)
        folder.mkdir()
        for typed in (pair.wanted, *(SAMPLES if {"I", "l"} & set(pair.wanted) else ())):
            draw(pair, typed, False).save(folder / f"{typed}.png", compress_level=1)
            draw(pair, typed, True).save(folder / f"{typed}.selected.png", compress_level=1)
        lines += f"{pair.wanted}\t{folder}\n"
    reader = COMMAND.parent / "examples" / "look_alikes"
    said = subprocess.check_output([reader], input=lines, text=True, env=os.environ | MODELS)

    false, seen, stopped, read_alike = [], Counter(), Counter(), 0
    for pair, line in zip(cases, said.splitlines(), strict=True):
        first, second = (
            [text for y, text in json.loads(line) if (y < 7 * pair.size) == top] for top in (True, False)
        )
        own, other = (second, first) if pair.is_swapped else (first, second)
        false += [pair] * any(pair.wanted in text.split() for text in other)
        read_alike += f"{pair.wanted}_unconfirmed" in other
        seen[kind(pair)] += 1
        stopped[kind(pair)] += own != [pair.wanted]
    print(f"{COUNT} pairs: {len(false)} false matches, where OCR alone makes {read_alike}")
    print(f"needless stops: {stopped.total()};", {name: f"{stopped[name]} of {seen[name]}" for name in seen})
    assert false == []
    assert stopped["others"] < seen["others"] / 10
