"""A form with a password field, whose window closes as it saves."""

import pytest
from sitting import teach
from support.leaks import files_holding
from support.waiting import wait_for

pytestmark = pytest.mark.desktop

FORM = """fields="--add-entry Member --add-entry Note --add-password PIN"
line=$(zenity --forms --title Visits --separator , $fields) &&
echo "${line##*,}" > pin && echo "${line%,*}" >> "$0" """


def test_a_password_reaches_the_app_and_no_file_of_ours(new_user, desktop, tmp_path):
    visits = tmp_path / "visits.csv"
    visits.write_text("member,note\nK-1001,First\n")

    def open_form():
        desktop.start("sh", "-c", FORM, visits)
        desktop.find("Visits", tag="button", name="OK")

    def show():
        for label, text in (("Member", "K-2041"), ("Note", "Shown"), ("PIN", "hunter-2041")):
            desktop.click_on("Visits", tag="input", label=label)
            desktop.type(text)
        desktop.click_on("Visits", tag="button", name="OK")
        wait_for(lambda: "Shown" in visits.read_text(), "the save")

    with new_user(**desktop.env, OPENADAPT_FLOW_SECRET_PIN="swordfish-77") as user:
        open_form()
        flags = ["--backend", "linux", "--window", "zenity", "--verify", visits]
        task = teach(user, flags, show, {"member": "K-2041", "note": "Shown"})
        open_form()
        user.run(task, {"member": "K-3307", "note": "Asked"}).ends("VERIFIED")
    assert visits.read_text().splitlines()[2:] == ["K-2041,Shown", "K-3307,Asked"]
    assert (desktop.home / "pin").read_text() == "swordfish-77\n"
    assert files_holding("hunter-2041", user.root) + files_holding("swordfish-77", user.root) == []
