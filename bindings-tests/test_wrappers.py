"""What the Go and C# wrappers add to the ABI. The checks are in go/checks.go and dotnet/Checks.cs."""

import re

import pytest
from support.clinic import CLAIM, row
from support.paths import COMMAND
from support.process import Process

pytestmark = pytest.mark.parametrize("runner", ["dotnet", "go"], indirect=True, scope="session")


def check(runner, user, *words):
    done = runner.start(user, "check", *words).finish()
    assert (done.code, done.stdout) == (0, "passed\n"), done.output


def command(user, *words):
    done = Process([str(COMMAND), *words], env=user.env, cwd=user.cwd).finish()
    assert done.code == 0, done.output
    return done.stdout


@pytest.mark.parametrize(
    "name", ["text", "closed", "callbacks", "failed-write", "cancel", "screen", "threads"]
)
def test_misuse(runner, user, name):
    check(runner, user, name)


def test_a_receipt_is_made_and_checked(runner, user):
    command(user, "local-seal", "key", "pin", "keys.json")
    check(runner, user, "receipt")


def test_a_person_approves_and_settles(runner, user):
    user.env["OPENADAPT_JIT_KEY_PASSPHRASE"] = "only for this test"
    command(user, "jit", "keygen", "--out", "ann.pem")
    said = command(user, "jit", "approver", "init", "--principal", "ann", "--key", "ann.pem")
    user.env["OPENADAPT_APPROVER_ROOT"] = re.search(r"OPENADAPT_APPROVER_ROOT=([\w:-]+)", said)[1]
    check(runner, user, "person", COMMAND)


def test_callbacks_of_a_run(runner, bundle, user, clinic):
    check(runner, user, "run", bundle, *CLAIM.values())
    assert clinic.new_claims() == [row(CLAIM)]
