import pytest

pytest.register_assert_rewrite("support")

from support.clinic import SHOWN, Clinic, add_claim, row  # noqa: E402
from support.relay import Relay, serving  # noqa: E402
from support.user import User  # noqa: E402


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    # A short name, because Chromium puts a socket under TMPDIR and socket paths are limited.
    return lambda **env: User(tmp_path_factory.mktemp("u"), **env)


@pytest.fixture
def user(new_user):
    with new_user() as user:
        yield user


@pytest.fixture(scope="session")
def clinic_server(tmp_path_factory):
    clinic = Clinic(tmp_path_factory.mktemp("clinic") / "clinic.db")
    yield clinic
    clinic.stop()


@pytest.fixture
def clinic(clinic_server):
    """The clinic with its seed rows and no fault."""
    clinic_server.reset()
    return clinic_server


@pytest.fixture
def relay(clinic):
    with serving(Relay(clinic.port)) as relay:
        yield relay


@pytest.fixture(scope="session")
def claim_task(new_user, clinic_server):
    """Adding a claim, shown once for K-2041, with the member, amount and note as parameters."""
    clinic_server.reset()
    with new_user() as teacher:
        task = teacher.teach(clinic_server.url, add_claim, clinic_server.source, SHOWN)
    assert clinic_server.new_claims() == [row(SHOWN)]
    return task


@pytest.fixture
def billing(user, monkeypatch):
    """A database for the guard's tests. This process shares the user's home."""
    from support import guarding

    guarding.move_in(user, monkeypatch)
    return guarding.Billing(user)


@pytest.fixture
def approvers(billing, monkeypatch):
    from support import guarding

    return guarding.Approvers(billing.user, monkeypatch)
