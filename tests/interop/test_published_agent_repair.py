"""The unmodified openadapt-agent shows a repair on the page that our engine holds."""

from support import mending
from support.mending import VALUES, candidates, grant, unwritten
from test_published_agent import UNGATED, in_production


def test_a_click_on_the_held_page_becomes_a_candidate(agent, user, new_user, tmp_path):
    flags = ("--repair-access", grant(user.cwd / "access.json"), *UNGATED)
    with (
        mending.taught(new_user, tmp_path) as claim,
        unwritten(claim.desk, "folded", "big"),
        in_production(agent, user, claim.task, *flags) as served,
    ):
        token = served.run(VALUES)["needs_repair"]["repair_token"]
        assert served.call("get_repair_screen", repair_token=token)["screen_png_base64"]
        click = {"action": "click", "x": 550, "y": 50}
        taught = served.call("teach_repair", repair_token=token, demonstration=click)
    assert taught["status"] == "pending_approval", taught
    (store,) = (user.cwd / "runs" / ".repair" / "repair-store").iterdir()
    assert [one["candidate_id"] for one in candidates(store)] == [taught["candidate_id"]]
