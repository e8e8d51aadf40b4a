"""How a list's file is read, as `--dry-run` shows it. No browser is opened."""

import json
import re
import zipfile

import pytest

SHOWN = {"member": "K-2041", "amount": "42.50", "zip": "01234", "seen": "2026-01-31"}
KINDS = {"member": "entity_ref", "amount": "number", "seen": "date"}
HEADER = "member,amount,zip,seen\n"
ROW = 'amount="1219.50" member="K-3307" seen="2026-03-25" zip="00501"'
MAIN = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
RELATIONS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"


def workbook(path, rows, hidden=()):
    """A cell is a text, or a number with its style: 1 is 00000, 2 a date, 3 0.00 and 4 a percentage."""

    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f'<c s="{value[1]}"><v>{value[0]}</v></c>'

    def relations(kind, target):
        one = f'<Relationship Id="r1" Type="{RELATIONS}/{kind}" Target="{target}"/>'
        return f'<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">{one}</Relationships>'

    lines = (
        f'<row r="{at}" hidden="{int(at in hidden)}">{"".join(map(cell, row))}</row>'
        for at, row in enumerate(rows, 1)
    )
    styles = "".join(f'<xf numFmtId="{number}"/>' for number in (0, 164, 14, 2, 9))
    parts = {
        "_rels/.rels": relations("officeDocument", "xl/workbook.xml"),
        "xl/_rels/workbook.xml.rels": relations("worksheet", "worksheets/sheet1.xml"),
        "xl/workbook.xml": f'<workbook xmlns="{MAIN}" xmlns:r="{RELATIONS}">'
        '<sheets><sheet name="Claims" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/styles.xml": f'<styleSheet xmlns="{MAIN}">'
        '<numFmts><numFmt numFmtId="164" formatCode="00000"/></numFmts>'
        f"<cellXfs>{styles}</cellXfs></styleSheet>",
        "xl/worksheets/sheet1.xml": f'<worksheet xmlns="{MAIN}">'
        f"<sheetData>{''.join(lines)}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as file:
        for name, text in parts.items():
            file.writestr(name, text)
    return path


def hand_written(folder):
    """A bundle in the reference's format, which needs no demonstration."""
    steps = [{"id": name, "intent": f"type {name}", "action": "type", "param": name} for name in SHOWN]
    steps.append({"id": "save", "intent": "save", "action": "key", "key": "Enter", "risk": "irreversible"})
    specs = {name: {"name": name, "type": KINDS.get(name, "string")} for name in SHOWN}
    folder.mkdir()
    (folder / "workflow.json").write_text(
        json.dumps({"name": "visit", "params": SHOWN, "param_specs": specs, "steps": steps})
    )
    return folder


@pytest.fixture
def read(user, clinic_server):
    bundle = hand_written(user.cwd / "visit")

    def dry_run(content, *flags, name="list.csv"):
        if isinstance(content, list):
            workbook(user.cwd / (name := "list.xlsx"), content, hidden=[3])
        else:
            (user.cwd / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        done = user.call(
            "replay", bundle, "--url", clinic_server.url, "--worklist", name, "--dry-run", *flags
        )
        assert not (user.cwd / "runs").exists()
        assert not (user.home / ".openadapt").exists()
        return done

    return dry_run


def rows(done):
    assert done.code == 0, done.output
    return re.findall(r"row \d+ (row-\S+) \w+: (.*)", done.stdout)


NAMES = ["member", "amount", "zip", "seen"]
TYPED = ["K-3307", (1219.5, 3), (501, 1), (46106, 2)]


def test_one_row_has_one_id_and_one_reading_however_it_is_saved(read):
    (plain,) = rows(read(HEADER + "K-3307,1219.50,00501,2026-03-25\n"))
    assert plain[1] == ROW
    others = [
        read(
            "\ufeffClaims\r\n\r\nSEEN;Zip ;Amount;Member;Done\r\n25.03.2026;00501;1.219,50; K-3307 ;x\r\n;;;;"
        ),
        read('member, amount, zip, seen\rK-3307, "$1,219.50", ="00501", 3/25/2026'),
        read("member\tamount\tzip\tseen\nK-3307\t1219.50\t00501\t25 Mar 2026".encode("utf-16")),
        read(
            '{"rows": [{"member": "K-3307", "amount": 1219.50, "zip": "00501", "seen": "2026-03-25"}]}',
            name="l.json",
        ),
        read([NAMES, TYPED]),
        read([NAMES, TYPED, ["K-1", *TYPED[1:]]], "--hidden-rows", "skip"),
        read(
            "Nr,amount,seen,zip\nK-3307,1219.50,25/03/26,00501",
            "--map",
            "nr=member",
            "--date-format",
            "seen=DD/MM/YY",
        ),
    ]
    assert [rows(done) for done in others] == [[plain]] * len(others)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (HEADER + "K-1,1,00501,03/04/2026", 'row 2: seen "03/04/2026" reads both ways'),
        (HEADER + "K-1,1,501,2026-03-04", "leading zeros"),
        (HEADER + "K-1,1,00501,2026-03-04\n,x,00501,2026-03-04", 'row 3: amount "x"'),
        (HEADER + "K-1,1,219.50,00501,2026-03-04", "more cells"),
        (HEADER + 'K-1,1,"00501,2026-03-04\nK-2,1,"00502",2026-03-04', "line 2 has a quote"),
        (HEADER + "K-1,1,00501,2026-03-04\nTotal,1,,", "--footer-rows"),
        ((HEADER + "Zoë,1,00501,2026-03-04").encode("cp1252"), "--encoding"),
        ("member,amout,zip,seen\nK-1,1,00501,2026-03-04", "no column holds amount"),
        ("member,amount,Amount,zip,seen\nK-1,1,2,00501,2026-03-04", "several columns"),
        (HEADER, "no rows"),
        ([NAMES, TYPED, TYPED], "hides row 3"),
        ([NAMES, ["K-1", (0.15, 4), *TYPED[2:]]], "percentage"),
        ([NAMES, [(46106, 2), *TYPED[1:]]], "is a date"),
        ([NAMES, [(1234567890123456000, 0), *TYPED[1:]]], "15 digits"),
    ],
)
def test_what_could_be_misread_is_refused_with_its_cause(read, content, said):
    done = read(content)
    assert (done.code, said in done.stdout) == (2, True), done.output


def test_an_id_outlasts_the_way_in_which_the_app_writes_dates(user, read):
    listed = HEADER + "K-3307,1219.50,00501,2026-03-25"
    ((before, _),) = rows(read(listed))
    program = user.cwd / "visit" / "workflow.json"
    program.write_text(program.read_text().replace("2026-01-31", "31.01.2026"))
    assert rows(read(listed)) == [(before, ROW.replace("2026-03-25", "25.03.2026"))]


def test_no_result_may_replace_the_list(read):
    listed = json.dumps([SHOWN])
    assert "--run-dir" in read(listed, "--run-dir", ".", name="worklist.json").stdout
    assert (
        "the list itself"
        in read(HEADER + "K-1,1,00501,2026-03-04", "--run-dir", ".", name="results.csv").stdout
    )


def test_a_key_must_name_one_row(read):
    done = read("ref," + HEADER + "007,K-1,1,00501,2026-03-04\n7,K-2,1,00501,2026-03-04", "--key", "ref")
    assert (done.code, "row 3: it has the key of row 2" in done.stdout) == (2, True), done.output


def test_for_each_keeps_the_rows_as_they_were_read(user, read, clinic_server):
    from_file = rows(read(HEADER + "K-3307,1219.50,00501,25/03/2026\nK-1,1,00502,03/04/2026"))
    user.succeeds("for-each", "visit", "--records", "list.csv", "--out", "each")
    assert rows(user.call("replay", "each", "--url", clinic_server.url, "--dry-run")) == from_file
    for flags in (("--max-iterations", 1), ("--map", "zip=postcode")):
        assert user.call("for-each", "visit", "--records", "list.csv", "--out", "no", *flags).code == 2
    assert not (user.cwd / "no").exists()
