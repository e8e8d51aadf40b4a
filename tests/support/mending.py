"""The front desk's task, on a desk whose updates need a repair."""

import json
from contextlib import contextmanager

from apps.updated_desk import UpdatedDesk

from .desk import Taught, fill_and_save, open_record
from .relay import serving

VALUES = {"member": "K-2003", "amount": "20.50", "note": "Second visit"}


@contextmanager
def taught(new_user, folder):
    def show(page):
        open_record(page, "K-2001")
        fill_and_save(page)

    with serving(UpdatedDesk(folder / "desk.db")) as app:
        with new_user() as teacher:
            task = teacher.teach(app.url, show, app.store.source, ["member=K-2001", "amount", "note"])
        yield Taught(app, task)


@contextmanager
def unwritten(desk, *changes):
    desk.changes, before = changes, desk.store.dump()
    yield
    assert desk.store.dump() == before


def candidates(store):
    return [json.loads(path.read_text()) for path in store.glob("candidates/*.json")]


def grant(path, screens="allow_unscrubbed"):
    setting = {"screens": screens, "enabled_by": "dana"}
    path.write_text(json.dumps({"schema": "openadapt.agent-repair-access/v1", "org": setting}))
    return path
