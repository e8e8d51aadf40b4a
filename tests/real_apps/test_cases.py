"""One table of cases for every app. The task is taught once, and its bundle is never edited."""

import pytest

# The first use of an app installs it.
pytestmark = [pytest.mark.apps, pytest.mark.timeout(900)]

RUN_FLAGS = {
    "new_values": (),
    "another_record": (),
    "row_above": (),
    "viewport": ("--viewport", "1000x640"),
    "non_ascii": (),
}


@pytest.fixture
def attempt(user, app, task, request):
    def attempt(case, *flags):
        user.env.update(app.env)
        run = user.run(task, app.values(case), *flags)
        kind = "asked for a missing record" if case == "missing" else "asked to save"
        request.node.user_properties.append(("real_app", f"{kind}: {run.report()['transaction_outcome']}"))
        return run

    return attempt


@pytest.mark.parametrize("case", RUN_FLAGS)
def test_the_task_is_done_and_nothing_else(app, attempt, case):
    if case == "row_above":
        app.insert_above()
    before = app.stored()
    attempt(case, *RUN_FLAGS[case]).ends("VERIFIED")
    app.assert_saved(before, app.stored(), app.values(case))


def test_a_missing_record_beside_its_look_alike_writes_nothing(app, attempt):
    before = app.stored()
    attempt("missing").ends("REJECTED_POLICY", "HALTED_BEFORE_EFFECT")
    assert app.stored() == before
