"""The Claude agent's real loop, against a stand-in for the Messages API on loopback."""

import json

import pytest
from support import first_run
from support.clinic import CLAIM, SHOWN, row
from support.first_run import KEY, claim_task, claude, confirms, flags, registered, result
from support.leaks import files_holding
from support.relay import serving

STEPS = [{name: text.format(**SHOWN) for name, text in step.items()} for step in first_run.CLAIM_STEPS]
NOW = {"retry-after": "0"}


@pytest.fixture
def user(user):
    return first_run.without_a_model(user)


def without_marks(messages):
    return json.dumps(messages).replace('"cache_control": {"type": "ephemeral"}, ', "")


@pytest.mark.parametrize("replays", [1, pytest.param(10, marks=pytest.mark.web)])
def test_from_a_prompt_to_an_admitted_program(user, clinic, replays):
    slips = [{"tool": "click", "input": {"ref": "e2"}}, {"type": "Pay Mallory", "into": "Note"}]
    failures = [(429, "rate_limit_error", NOW), (529, "overloaded_error", NOW)]
    with claude(user, [*STEPS[:3], *slips, *STEPS[3:]], failures) as model:
        told = result(user.call(*claim_task(clinic)), 3)
        canary = flags("--canary-param", CLAIM)
        admitting = confirms(
            user, told["dir"], "--admit-key", registered(user, "admitter_key", "ci"), *canary
        )
        assert admitting.finish().code == 0, admitting.finish().output
        claims = [CLAIM | {"amount": f"{number}.50"} for number in range(replays)]
        for claim in claims:
            run = result(
                user.call("compile-agent", "run", told["dir"], *flags("--param", claim), "--json"), 0
            )
            assert (run["status"], run["model_calls"]) == ("VERIFIED", 0)
    assert clinic.new_claims() == [row(claim) for claim in (SHOWN, CLAIM, *claims)]
    assert files_holding(KEY, user.root) == []

    spent, calls = told["run1"]["agent"], len(STEPS) + len(slips) + 1
    assert (len(model.requests), spent["model_calls"], spent["tool_errors"]) == (calls + 2, calls, 2)
    assert spent["cache_read_input_tokens"] == calls * 1000
    assert spent["cost_usd"] == pytest.approx(calls * (100 * 4 + 50 * 20 + 200 * 5 + 1000 * 0.2) / 1e6)
    *_, earlier, last = (request["body"] for request in model.requests)
    headers = model.requests[-1]["headers"]
    assert (model.requests[-1]["path"], headers["x-api-key"]) == ("/v1/messages", KEY)
    assert headers["anthropic-version"] == "2023-06-01"
    assert json.dumps(last).count("cache_control") == 2
    assert without_marks(last["messages"][:-2]) == without_marks(earlier["messages"])
    assert last["messages"][-2]["content"][0]["signature"] == "c2ln"
    pictures = [json.dumps(body).count('"image/png"') for body in (earlier, last)]
    assert pictures == [0, 1], "one screenshot, after the save"


def test_the_cost_cap_ends_the_run(user, clinic):
    with claude(user, STEPS) as model:
        told = result(user.call(*claim_task(clinic), "--prices", "0,10000,0,0", "--max-cost", "0.75"), 1)
    assert (told["status"], len(model.requests), told["run1"]["agent"]["cost_usd"]) == (
        "capture_failed",
        2,
        1,
    )
    assert "cost cap" in told["detail"]
    assert clinic.is_untouched()


@pytest.mark.web
@pytest.mark.parametrize(
    ("failure", "requests", "advice"),
    [
        ((401, "authentication_error", {}), 1, "check the key"),
        ((400, "invalid_request_error", {}), 1, "invalid_request_error"),
        ((500, "api_error", NOW), 5, "try again later"),
        ((429, "rate_limit_error", {"retry-after": "3600"}), 1, "wait 3600 s"),
        ((307, "", {}), 1, "redirect is not followed"),
    ],
)
def test_an_error_of_the_api_is_named_without_the_key(user, clinic, failure, requests, advice):
    status, kind, headers = failure
    with serving(first_run.Model([])) as other:
        with claude(user, STEPS, [(status, kind, headers | {"Location": other.url})] * 9) as model:
            done = user.call(*claim_task(clinic))
        assert other.requests == []
    assert advice in result(done, 1)["detail"]
    assert len(model.requests) == requests
    assert KEY not in done.output
    assert files_holding(KEY, user.root) == []


@pytest.mark.parametrize(
    ("flag", "unset", "advice"),
    [((), "ANTHROPIC_API_KEY", "set ANTHROPIC_API_KEY"), (("--model", "other"), None, "--prices")],
)
def test_what_is_missing_is_named_before_anything_runs(user, clinic, flag, unset, advice):
    with claude(user, STEPS) as model:
        user.env.pop(unset, None)
        done = user.call(*claim_task(clinic), *flag)
    assert (done.code, model.requests, list(user.cwd.iterdir())) == (2, [], [])
    assert advice in done.output
