"""`certify`, and a policy as a condition of `run`."""

import pytest
from support.clinic import CLAIM, SHOWN, add_claim, fill_claim, row
from support.user import param_flags


@pytest.fixture(scope="module")
def unchecked_task(new_user, clinic_server):
    clinic_server.reset()
    with new_user() as teacher:
        teacher.record(clinic_server.url, add_claim, *param_flags(SHOWN))
        return teacher.compile()


@pytest.mark.parametrize("policy", ["permissive", "clinical-write"])
def test_only_a_program_with_a_record_check_passes(user, claim_task, unchecked_task, policy):
    assert user.succeeds("certify", claim_task.bundle, "--policy", policy).startswith("PASS: workflow 'task'")
    done = user.call("certify", unchecked_task.bundle, "--policy", policy)
    assert done.code == 2
    rule = "require_effect_verification_for" if policy == "permissive" else "require_system_effects_for"
    assert f"  - ({rule}) [step_" in done.stdout


def test_a_save_whose_screen_does_not_name_the_record_fails(user, clinic):
    def show(page):
        page.add_init_script(
            "addEventListener('DOMContentLoaded', () => document.querySelector('#save') &&"
            " document.body.replaceChildren(document.querySelector('#save').form))"
        )
        fill_claim(page)
        with page.expect_navigation():
            page.click("#save")

    task = user.teach(clinic.url, show, clinic.source, SHOWN)
    done = user.call("certify", task.bundle, "--policy", "clinical-write")
    assert done.code == 2, done.output
    assert "(require_identity_for)" in done.stdout
    assert "<member>" in done.stdout


@pytest.mark.parametrize(
    ("text", "code", "said"),
    [
        ("\ufeffname: ours\r\nrequire_idempotency_key_for: [write]\r\n", 0, "policy 'ours'"),
        ("require_system_effects_for: [Amount]", 2, "1 violation(s)"),
        ("require_system_effects_for: [amoun]", 0, "PASS"),
        ("require_identity_fr: [write]", 1, "did you mean `require_identity_for`"),
        ("require_human_approval_below_confidence: 80", 1, "from 0 to 1"),
        ("", 1, "rules.yaml"),
    ],
)
def test_a_policy_file(user, claim_task, text, code, said):
    (user.cwd / "rules.yaml").write_text(text)
    done = user.call("certify", claim_task.bundle, "--policy", "rules.yaml")
    assert (done.code, said in done.output) == (code, True), done.output


def test_the_policy_may_come_from_the_deploy_file(user, claim_task):
    assert user.call("certify", claim_task.bundle).code == 1
    assert user.call("certify", claim_task.bundle, "--policy", "clinical").code == 1
    (user.cwd / "deploy.yaml").write_text("policy: {policy: clinical-write}")
    assert "clinical-write" in user.succeeds("certify", claim_task.bundle, "--config", "deploy.yaml")


def test_a_run_must_meet_the_policy_that_it_is_given(user, clinic, claim_task):
    (user.cwd / "rules.yaml").write_text("require_system_effects_for: [type]")
    deploy = (claim_task.bundle / "deploy.yaml").read_text()
    (user.cwd / "deploy.yaml").write_text(deploy + "policy: {policy: rules.yaml}\n")
    for flags in (["--policy", "rules.yaml"], ["--config", "deploy.yaml"]):
        assert "(require_system_effects_for)" in user.run(claim_task, CLAIM, *flags).is_refused()
    assert clinic.is_untouched()
    user.run(claim_task, CLAIM, "--policy", "clinical-write").ends("VERIFIED")
    assert clinic.new_claims() == [row(CLAIM)]
