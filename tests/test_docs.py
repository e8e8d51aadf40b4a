"""The manual's links lead somewhere, and the commands and flags that it shows exist."""

import re
import shlex
import subprocess
from functools import cache

import pytest
from support.paths import CHECKOUT, COMMAND

README = CHECKOUT / "README.md"
PAGES = sorted(
    {README, *CHECKOUT.glob("docs/*.md"), *CHECKOUT.glob("*tests/README.md")}
    | set(CHECKOUT.glob("examples/**/README.md"))
)
FENCED = re.compile(r"^```.*?^```", re.MULTILINE | re.DOTALL)
FLAG = re.compile(r"--[a-z][a-z0-9-]*")
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(CHECKOUT)))


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """Each local link, as its text, its file and its anchor."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for link in re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'<img src="([^"]+)"', text):
        if "://" not in link:
            path, _, anchor = link.partition("#")
            yield link, (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def command(*words):
    return subprocess.run([COMMAND, *words], capture_output=True, text=True, timeout=60)


@cache
def help_of(*verbs):
    done = command(*verbs, "--help")
    assert done.returncode == 0, done.stderr
    return done.stdout


def verbs_under(*verbs):
    listing = help_of(*verbs).partition("Commands:" if verbs else "Get started:")[2].partition("Options:")[0]
    return set(re.findall(r"^  ([a-z][a-z-]*)  ", listing, re.MULTILINE))


def examples(page):
    """The words after `openadapt-flow` in each line of code, and each code span that begins with a verb."""
    text = page.read_text().replace("\\\n", " ")
    lines = "\n".join([*FENCED.findall(text), *re.findall(r"^ {4}\S.*", FENCED.sub("", text), re.MULTILINE)])
    for line in re.findall(r"(?:^ *|\$ |-- )openadapt-flow (.*)", lines, re.MULTILINE):
        yield shlex.split(line, comments=True)
    for span in re.findall(r"`([^`\n]+)`", FENCED.sub("", text)):
        words = re.sub(r"[][]", "", span).split()
        if words[:1] == ["openadapt-flow"] and words[1:] and words[1].islower():
            yield words[1:]
        # That page names what the Python package has and we lack.
        elif words and words[0] in verbs_under() and page.name != "compatibility.md":
            yield words


def faults(words):
    verbs = []
    for word in words:
        if word in verbs_under(*verbs):
            verbs.append(word)
        elif not verbs and not word.startswith("-"):
            yield f"no command {word}"
            return
        else:
            break
    flags = {found[0] for word in words if (found := FLAG.match(word))}
    # A flag that is kept for the Python package's scripts is accepted without being listed.
    for flag in flags - set(FLAG.findall(help_of(*verbs))):
        if f"unexpected argument '{flag}'" in command(*verbs, flag, "--help").stderr:
            yield f"`{' '.join(verbs)}` has no {flag}"


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    broken = [
        link
        for link, target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    listed = {target for _, target, _ in links(README)}
    assert [page.name for page in CHECKOUT.glob("docs/*.md") if page not in listed] == []


@each_page
def test_commands_and_flags_exist(page):
    assert [fault for words in examples(page) for fault in faults(words)] == []


def test_a_wrong_command_or_flag_would_be_noticed():
    assert ["demo"] in list(examples(README))
    assert list(faults(["rerun", "bundle"])) == ["no command rerun"]
    assert list(faults(["repair", "approve", "ID", "--yes"])) == ["`repair approve` has no --yes"]


@each_page
def test_make_targets_exist(page):
    targets = re.findall(r"^([a-z0-9-]+):", (CHECKOUT / "Makefile").read_text(), re.MULTILINE)
    named = re.findall(r"(?:`|^ {4})make ([a-z][a-z0-9-]*)", page.read_text(), re.MULTILINE)
    assert set(named) - set(targets) == set()


def test_every_command_has_a_topic_in_the_help_and_is_in_the_manual():
    assert "\nOther:" not in help_of()
    named = {words[0] for page in PAGES for words in examples(page)}
    named |= set(re.findall(r"`([a-z-]+)[` ]", (CHECKOUT / "docs/compatibility.md").read_text()))
    assert verbs_under() - named == set()
