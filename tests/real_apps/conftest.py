"""Third-party apps. Each `app_NAME.py` here has a class `App`, which is put through test_cases.py."""

import importlib
from collections import Counter
from pathlib import Path

import pytest

NAMES = sorted(path.stem.removeprefix("app_") for path in Path(__file__).parent.glob("app_*.py"))


@pytest.fixture(scope="module", params=NAMES)
def app(request, tmp_path_factory):
    kind = importlib.import_module(f"app_{request.param}").App
    with kind.started(tmp_path_factory.mktemp(request.param)) as app:
        yield app


@pytest.fixture(scope="module")
def task(app, new_user):
    before = app.stored()
    with new_user() as teacher:
        task = teacher.teach(app.url, app.show, app.verify(), app.params(), *app.record_flags)
    app.assert_saved(before, app.stored(), app.values("shown"))
    return task


def pytest_terminal_summary(terminalreporter):
    """Counts the outcomes, and the runs after which the app's store was not as it should be."""
    reports = [report for kind in ("passed", "failed") for report in terminalreporter.stats.get(kind, [])]
    notes = Counter(note for report in reports for note in report.user_properties if note[0] == "real_app")
    for (_, note), count in sorted(notes.items()):
        terminalreporter.write_line(f"real apps: {count} {note}")
