"""Where the record is read back from: REST, a verify.yaml, or another deployment's database."""

import pytest
from support.clinic import CLAIM, SHOWN, Clinic, add_claim, row

QUERY = "SELECT claims.id, number, amount, note FROM claims JOIN patients ON patients.id = patient_id"


@pytest.mark.parametrize("source", ["rest", "verify.yaml"])
def test_a_source_confirms_a_right_save_and_catches_a_partial_one(user, clinic, source):
    (user.cwd / "verify.yaml").write_text(
        f"verifier:\n  kind: sql\n  sqlite_database: '{clinic.path}'\n  sql_query: {QUERY}\n"
    )
    task = user.teach(clinic.url, add_claim, clinic.url + "api/claims" if source == "rest" else source, SHOWN)
    user.run(task, CLAIM).ends("VERIFIED")
    clinic.set_fault("drop-note")
    user.run(task, CLAIM).ends("RECONCILIATION_REQUIRED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM), row(CLAIM | {"note": ""})]


def test_a_relative_database_path_still_works_from_another_folder(user, new_user, clinic):
    (user.cwd / "app.db").symlink_to(clinic.path)
    task = user.teach(clinic.url, add_claim, "sqlite:app.db", SHOWN)
    with new_user() as elsewhere:
        elsewhere.run(task, CLAIM).ends("VERIFIED")
    assert clinic.new_claims() == [row(SHOWN), row(CLAIM)]


@pytest.fixture
def second_clinic(tmp_path):
    clinic = Clinic(tmp_path / "second.db")
    yield clinic
    clinic.stop()


def test_a_config_points_the_bundle_at_another_deployment(user, clinic, second_clinic, claim_task):
    # There the same patient has another key, so nothing may be remembered from the first database.
    second_clinic.sql("UPDATE patients SET id = 70 WHERE number = 'K-3307'")
    (user.cwd / "second.yaml").write_text(
        f"backend: {{url: '{second_clinic.url}'}}\n"
        f"effects: {{kind: sql, sqlite_database: '{second_clinic.path}'}}\n"
        "runtime: {approval_mode: not_gated}\n"
    )
    user.run(claim_task, CLAIM, "--config", "second.yaml", gated=True).ends("VERIFIED")
    assert second_clinic.new_claims() == [row(CLAIM)]
    assert clinic.is_untouched()


def test_a_save_that_the_source_cannot_see_is_not_verified(user, clinic, second_clinic, claim_task):
    user.run(claim_task, CLAIM, "--url", second_clinic.url).ends("RECONCILIATION_REQUIRED")
    assert second_clinic.new_claims() == [row(CLAIM)]
    assert clinic.is_untouched()
