"""Times template match, OCR and a pixel step here and in the Python openadapt-flow.

Both sides get the same frames and take turns. Every answer is checked against the page that was drawn.
"""

import argparse
import ctypes
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import environments

HERE = Path(__file__).resolve().parent
SIZE = (1024, 640)
# The reference's own ladder, with 125% in place of its 118%.
SCALES = (0.85, 1.0, 1.25)
TEXTS = """() => [...document.querySelectorAll("span, td, th, button, p, h3, input")]
    .filter((it) => it.offsetWidth).map((it) => it.value || it.textContent).filter(Boolean)"""


def draw(folder):
    """Writes the frames, and returns the texts of each and the boxes of two controls."""
    from playwright.sync_api import sync_playwright

    texts, boxes = {}, {}
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])))
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program)
        page = browser.new_page(viewport=dict(zip(("width", "height"), SIZE, strict=True)))
        page.goto((HERE / "pixels.html").as_uri())
        for name, change, control in [
            ("list", "", "#open"),
            ("zoomed", "document.body.style.zoom = 1.25", "#open"),
            ("form", "document.body.style.zoom = 1; list.hidden = true; form.hidden = false", "#amount"),
            ("typed", "amount.value = '248.75'", "#amount"),
        ]:
            page.evaluate(f"() => {{ {change} }}")
            page.screenshot(path=folder / f"{name}.png")
            texts[name] = page.evaluate(TEXTS)
            boxes[name] = [round(side) for side in page.locator(control).bounding_box().values()]
        browser.close()
    return texts, boxes


def middle(box):
    return box[0] + box[2] // 2, box[1] + box[3] // 2


def is_in(point, box):
    return all(box[axis] <= point[axis] < box[axis] + box[axis + 2] for axis in (0, 1))


class Ours:
    def __init__(self, program, folder):
        self.child = subprocess.Popen([program], cwd=folder, stdin=-1, stdout=-1, text=True)
        clock = ctypes.c_int()
        assert ctypes.CDLL(None).clock_getcpuclockid(self.child.pid, ctypes.byref(clock)) == 0
        self.cpu = lambda: time.clock_gettime(clock.value)

    def __call__(self, do, frame, **more):
        print(json.dumps({"do": do, "frame": f"{frame}.png", **more}), file=self.child.stdin, flush=True)
        return json.loads(self.child.stdout.readline())


def cases(folder, ours):
    """Each is a name, what readies our side, the two sides, and a judge of their answers."""
    from openadapt_flow import vision
    from openadapt_flow.ir import Anchor
    from openadapt_flow.runtime import identity, resolver
    from openadapt_flow.vision import match

    texts, boxes = draw(folder)
    png = {name: (folder / f"{name}.png").read_bytes() for name in texts}
    gray = {name: match._decode_gray(data) for name, data in png.items()}
    anchors = {}
    for name, (x, y) in (
        ("list", middle(boxes["list"])),
        ("form", (boxes["form"][0] + 8, middle(boxes["form"])[1])),
    ):
        # Its compiler cuts 160 by 64 pixels. This field's picture is widened to hold its label.
        region = (max(0, x - 80), y - 32, 160, 64) if name == "list" else (x - 144, y - 32, 288, 64)
        crop = identity.crop_region(png[name], region)
        (folder / f"{name}-crop.png").write_bytes(crop)
        anchors[name] = Anchor(template="crop", region=region, click_point=(x, y)), crop
    button = match._decode_gray(anchors["list"][1])
    near = resolver.pad_region(anchors["list"][0].region, 80, SIZE)

    def matching(frame, area=None):
        more = {"template": "list-crop.png", "scales": SCALES, "area": area}
        return (
            lambda: None,
            lambda: middle(ours("match", frame, **more)[0][0]),
            lambda: (
                match._find_template_arrays(
                    gray[frame], button, search_region=area, scales=SCALES, threshold=0
                ).point
            ),
            lambda point: "found" if is_in(point, boxes[frame]) else "MISSED",
        )

    def lines_right(frame):
        return lambda read: f"{sum(text in read for text in texts[frame])} of {len(texts[frame])} lines"

    def reading(frame):
        return (
            lambda: ours("forget", frame),
            lambda: [text for _, text in ours("read", frame)],
            lambda: [line.text for line in vision.ocr(png[frame])],
            lines_right(frame),
        )

    def their_step(before, after, text, region):
        """Finds the target, reads its row, and checks the screen afterwards."""
        anchor, crop = anchors[before]
        found, _ = resolver.resolve(anchor, png[before], vision, template_png=crop, viewport=SIZE)
        vision.ocr(png[before], region=identity.band_region(found.point, anchor.region[3], SIZE))
        return is_in(found.point, boxes[before]) and vision.text_present(png[after], text, region=region)

    def step(before, after, label, text, region=None):
        def our_step():
            """The screen before was read when the last step ended, so it is only compared."""
            places = [box for box, name in ours("see", before) if name == label]
            is_found = any(is_in(middle(box), boxes[before]) for box in places)
            return is_found and any(name == text for _, name in ours("see", after))

        return (
            lambda: (ours("forget", before), ours("see", before)),
            our_step,
            lambda: their_step(before, after, text, region),
            lambda is_right: "right" if is_right else "WRONG",
        )

    return {
        "Match near the old place": matching("list", near),
        "Match on the whole frame": matching("list"),
        "Match on the whole frame at 125%": matching("zoomed"),
        "OCR of a form": reading("form"),
        "OCR of a list": reading("list"),
        "Step that opens a form": step("list", "form", "Open member", "New claim"),
        "Step that fills a field": step(
            "form", "typed", "Amount", "248.75", resolver.pad_region(boxes["form"], 16, SIZE)
        ),
    }


def compare(program, rounds, words):
    from openadapt_flow.vision.ocr import clear_ocr_memo

    with tempfile.TemporaryDirectory() as folder:
        ours = Ours(program, folder)
        print(f"Medians of {rounds} in ms, after a warm-up round. Load {os.getloadavg()[0]:.1f}.\n")
        print(
            "| Case | Ours: wall, CPU | Reference: wall, CPU | Times faster: wall, CPU | Ours | Reference |"
        )
        print("|---|---|---|---|---|---|")
        has_failed = False
        for name, (ready, *sides, judge) in cases(Path(folder), ours).items():
            if words not in name:
                continue
            spent, verdicts = ([], []), ["", ""]
            for _ in range(rounds + 1):
                ready()
                clear_ocr_memo()
                for side, (call, cpu) in enumerate(zip(sides, (ours.cpu, time.process_time), strict=True)):
                    began = time.perf_counter(), cpu()
                    answer = call()
                    spent[side].append((time.perf_counter() - began[0], cpu() - began[1]))
                    verdicts[side] = judge(answer)
                    # The other side's idle threads spin for a while.
                    time.sleep(0.1)
            here, there = (
                [1000 * statistics.median(times) for times in zip(*all[1:], strict=True)] for all in spent
            )
            figures = [here, there, [theirs / mine for mine, theirs in zip(here, there, strict=True)]]
            cells = [", ".join(f"{number:.{int(number < 20)}f}" for number in pair) for pair in figures]
            print("|", " | ".join([name, *cells, *verdicts]), "|", flush=True)
            has_failed |= verdicts[0].isupper()
        ours.child.communicate(timeout=60)
    return int(has_failed)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", type=Path, help="the `measure` example of oaf-pixels")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", default="", help="the cases with these words in their name")
    parser.add_argument("--as-reference", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.as_reference:
        sys.exit(compare(args.program.resolve(), args.rounds, args.only))
    sys.exit(subprocess.run([environments.reference(), __file__, *sys.argv[1:], "--as-reference"]).returncode)
