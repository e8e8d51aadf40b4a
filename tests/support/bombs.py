"""Small files that ask for a great deal, and a command that has little to give."""

import io
import resource
import struct
import zipfile
import zlib

from PIL import Image

MIB = 1 << 20
MEMORY = 256 * MIB
# Of the processor, so that a busy machine does not fail the test.
SECONDS = 10
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def cap():
    for limit, most in [
        (resource.RLIMIT_DATA, MEMORY),
        (resource.RLIMIT_CPU, SECONDS),
        (resource.RLIMIT_CORE, 0),
    ]:
        resource.setrlimit(limit, (most, most))


def files(user):
    return {path: path.lstat().st_size for path in user.root.rglob("*")}


def refusal(user, *args, code=2):
    """What the capped command says, once it has exited with `code` and written nothing."""
    before = files(user)
    done = user.start(*args, preexec_fn=cap).finish()
    assert done.code == code, f"exit {done.code}: {done.output[:2000]}"
    assert len(done.output) < 2000
    assert files(user) == before
    return done.output


def zeros(mebibytes, byte=b"\0"):
    """Raw deflate blocks. A full flush makes one stand alone, so it can be repeated."""
    packer = zlib.compressobj(wbits=-15)
    return (packer.compress(byte * MIB) + packer.flush(zlib.Z_FULL_FLUSH)) * mebibytes + packer.flush()


def zlib_zeros(mebibytes):
    adler = (mebibytes * MIB % 65521) << 16 | 1
    return b"\x78\x9c" + zeros(mebibytes) + struct.pack(">I", adler)


def png(side=32768):
    """A black square, which is 1 GiB once decoded."""

    def chunk(name, body):
        return struct.pack(">I", len(body)) + name + body + struct.pack(">I", zlib.crc32(name + body))

    header = struct.pack(">IIBBBBB", side - 1, side, 8, 0, 0, 0, 0)
    pixels = zlib_zeros(side * side // MIB)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def tiff(side=60000):
    """A fax in Group 4, where a white row is one bit."""
    rows = b"\xff" * (side // 8)
    tags = {256: side, 257: side, 258: 1, 259: 4, 262: 0, 273: 8, 278: side, 279: len(rows)}
    directory = b"".join(struct.pack("<HHII", tag, 4, 1, value) for tag, value in tags.items())
    return (
        b"II*\0"
        + struct.pack("<I", 8 + len(rows))
        + rows
        + struct.pack("<H", len(tags))
        + directory
        + bytes(4)
    )


def jpeg(side=16000):
    """A small picture whose frame header claims more."""
    file = io.BytesIO()
    Image.new("RGB", (8, 8)).save(file, "JPEG", progressive=True)
    small = file.getvalue()
    at = small.index(b"\xff\xc2") + 5
    return small[:at] + struct.pack(">HH", side, side) + small[at + 4 :]


def pdf(content, entries=b"", picture=b"/Width 1/Height 1"):
    """One page. `entries` describe its content stream, which may use the picture `/I` and the font `/F`."""

    def stream(entries, data):
        return b"<<%s/Length %d>>\nstream\n%s\nendstream" % (entries, len(data), data)

    resources = b"<</XObject<</I 5 0 R>>/Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R/Resources%s>>" % resources,
        stream(entries, content),
        stream(b"/Subtype/Image/ColorSpace/DeviceGray/BitsPerComponent 8" + picture, b"\0"),
    ]
    body = b"".join(b"%d 0 obj\n%s\nendobj\n" % numbered for numbered in enumerate(objects, 1))
    return b"%PDF-1.5\n" + body + b"trailer\n<</Root 1 0 R>>\n%%EOF\n"


def workbook(path, rows="", strings="", after="", code="0"):
    """`rows` follow a header. Style 1 has the number format `code`."""

    def relations(kind, target):
        one = f'<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        return f"<Relationships>{one}</Relationships>"

    header = '<row><c t="inlineStr"><is><t>note</t></is></c></row>'
    parts = {
        "_rels/.rels": relations("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relations("worksheet", "sheet.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}">'
        '<sheets><sheet name="A" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/styles.xml": f'<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{code}"/></numFmts>'
        '<cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>',
        "xl/sheet.xml": f"<worksheet><sheetData>{header}{rows}</sheetData>{after}</worksheet>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(name, text)
        if strings is not None:
            file.writestr("xl/sharedStrings.xml", f"<sst><si><t>{strings}</t></si></sst>")


def zip_bomb(path, claims=1024 * MIB, flags=0):
    """A workbook whose shared strings unpack to 1 GiB, and whose directory `claims` a size for them."""
    workbook(path, strings=None)
    with zipfile.ZipFile(path, "a") as file:
        file.writestr("xl/sharedStrings.xml", zeros(1024, b" "))
        part = file.filelist[-1]
        part.compress_type, part.file_size, part.flag_bits = zipfile.ZIP_DEFLATED, claims, flags


def laughs(levels=9):
    """Each level names the one before it nine times."""
    lines = (f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(levels))
    return "a0: &a0 [ha]\n" + "".join(lines)
