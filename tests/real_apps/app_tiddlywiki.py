"""TiddlyWiki: rewrite a note and tag it. Drafts are records, and the save leaves late."""

import json
from urllib.parse import quote
from urllib.request import Request, urlopen

from support.real_app import RealApp
from support.waiting import DEADLINE_S, wait_for


class App(RealApp):
    name = "tiddlywiki"
    shown = {"title": "Order 101", "text": "Shipped on Monday", "tag": "Urgent"}
    cases = {
        "new_values": shown | {"text": "Returned on Friday", "tag": "Refund"},
        "another_record": {"title": "Order 107", "text": "Packed", "tag": "Urgent"},
        "row_above": shown | {"text": "Sent again", "tag": "Second try"},
        "viewport": {"title": "Stock count", "text": "All counted", "tag": "Done"},
        "non_ascii": {"title": "Order 107", "text": "Für Zoë: 発送済み 🙂", "tag": "Geprüft"},
        "missing": shown | {"title": "Order 10"},
    }

    def verify(self):
        return f"files:{self.folder}/wiki/tiddlers"

    def show(self, page):
        page.locator(f"[data-tiddler-title='{self.shown['title']}']").get_by_title(
            "Edit this tiddler"
        ).click()
        page.frame_locator("iframe.tc-edit-texteditor").locator("textarea").click()
        page.keyboard.press("Control+a")
        page.keyboard.type(self.shown["text"], delay=60)
        page.get_by_placeholder("tag name").click()
        page.keyboard.type(self.shown["tag"] + "\n", delay=60)
        with page.expect_response(lambda response: response.request.method == "DELETE"):
            page.get_by_title("Confirm changes to this tiddler").click()

    def insert_above(self):
        note = json.dumps({"title": "Order 100", "tags": ["Office"], "text": "Pending."}).encode()
        address = f"{self.origin}/recipes/default/tiddlers/{quote('Order 100')}"
        urlopen(
            Request(address, note, {"X-Requested-With": "TiddlyWiki"}, method="PUT"), timeout=DEADLINE_S
        ).close()

    def stored(self):
        """The notes on disk, once the server has written out all that it holds."""

        def written():
            with urlopen(f"{self.origin}/recipes/default/tiddlers.json", timeout=DEADLINE_S) as reply:
                held = {note["title"]: note.get("modified") for note in json.load(reply)}
            notes = self.notes()
            return held == {title: note.get("modified") for title, note in notes.items()} and notes

        return {
            title: (note["text"], note.get("tags")) for title, note in wait_for(written, "the files").items()
        }

    def notes(self):
        notes = {}
        for file in (self.folder / "wiki/tiddlers").iterdir():
            head, _, text = file.read_text().partition("\n\n")
            note = dict(line.split(": ", 1) for line in head.splitlines() if ": " in line)
            if not note.get("title", "$:/").startswith("$:/"):
                notes[note["title"]] = note | {"text": text}
        return notes

    def assert_saved(self, before, after, values):
        tag = f"[[{values['tag']}]]" if " " in values["tag"] else values["tag"]
        _, tags = before[values["title"]]
        assert after == before | {values["title"]: (values["text"], f"{tags} {tag}")}
