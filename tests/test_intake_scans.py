"""`intake` on faxes and scans, which needs the OCR models."""

import io

import pytest
from PIL import Image
from reportlab.lib.utils import ImageReader
from reportlab.pdfgen.canvas import Canvas
from support.referrals import MODELS, as_page, faxed, mail, referral, saved, take_in, tally, write_bundle

pytestmark = pytest.mark.privacy
FILL_ORDER, T4_OPTIONS = 266, 292


@pytest.fixture
def desk(user):
    user.env.update(MODELS)
    write_bundle(user.cwd / "bundle")
    return user


def test_no_wrong_value_is_taken_from_skewed_and_noisy_faxes(desk):
    counts = tally(desk, "fax", range(12), print)
    assert counts["wrong"] == 0
    assert counts["held"] < counts["right"] / 2


def test_a_blot_is_not_taken_for_an_accent_or_a_mark(desk):
    """Every reading of these two has `after à fall` and `loss; right`."""
    assert tally(desk, "fax", [1015, 1019], print)["wrong"] == 0


def scanned_pdf(page):
    """With a hidden text layer that is wrong, as a scanner's own OCR may be."""
    out = io.BytesIO()
    canvas = Canvas(out, pagesize=(612, 792))
    canvas.drawImage(ImageReader(page), 0, 0, 612, 792)
    canvas.drawString(50, 500, "Member ID: ZZ-000000", mode=3)
    canvas.save()
    return out.getvalue()


def coarse(page):
    page = page.resize((1728, 1078), Image.Resampling.BOX).point(lambda gray: 255 * (gray > 160)).convert("1")
    return saved(page, "TIFF", compression="group3", dpi=(204, 98), tiffinfo={FILL_ORDER: 2, T4_OPTIONS: 5})


def second_page(page):
    blank = Image.new("1", page.size, 1)
    return saved(blank, "TIFF", compression="group4", save_all=True, append_images=[page])


@pytest.mark.parametrize(
    "make",
    [
        lambda page, _: coarse(page),
        lambda page, rng: second_page(faxed(page, rng).rotate(180)),
        lambda page, rng: saved(faxed(page, rng).rotate(90, expand=True), "PNG"),
        lambda page, _: saved(
            page.rotate(5, Image.Resampling.BICUBIC, fillcolor=255).point(lambda g: 60 + g * 0.6), "JPEG"
        ),
        lambda page, _: scanned_pdf(page),
        lambda page, rng: mail("Attached.", saved(faxed(page, rng), "PDF", resolution=200)).as_bytes(),
    ],
    ids=["204x98", "upside down", "sideways", "dim photo", "scanned PDF", "fax PDF in a mail"],
)
def test_each_kind_of_scan_is_read(desk, make):
    it = referral(7)
    values, held = take_in(desk, make(as_page(it), it.rng))
    assert values == {name: it.truth[name] for name in values}
    assert len(values) >= 3, held


def test_look_alikes_that_the_recorded_example_does_not_settle_are_held(desk):
    it = referral(7)
    it.texts = [(50, 100, "Patient name: Ada Marsh", 12), (50, 120, "Member ID: KB-2O41I3", 12)]
    values, held = take_in(desk, saved(as_page(it), "PNG"))
    assert values == {"patient_name": "Ada Marsh"}, held
