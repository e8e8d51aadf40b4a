"""`--allow-model-grounding`, against a stand-in for the Messages API."""

import json
from contextlib import contextmanager

import pytest
from support.desk import fill_and_save, open_record, taught
from support.first_run import KEY, Handler, Model, without_a_model
from support.relay import serving

pytestmark = [pytest.mark.web, pytest.mark.xdist_group("grounding")]

FLAG = "--allow-model-grounding"


class Chooser(Handler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(body)
        candidates = json.loads(body["messages"][0]["content"])["candidates"]
        chosen = [str(one["number"]) for one in candidates if self.server.choice in one["control"]]
        content = [{"type": "text", "text": chosen[0] if chosen else "none"}]
        usage = {"input_tokens": 90, "output_tokens": 1}
        self.reply(200, {"content": content, "stop_reason": "end_turn", "usage": usage}, {})


@contextmanager
def choosing(user, choice):
    model = Model([])
    model.RequestHandlerClass, model.choice = Chooser, choice
    with serving(model):
        without_a_model(user).env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": model.url}
        yield model.requests


@pytest.fixture(scope="module")
def claim(new_user, tmp_path_factory):
    def show(page):
        open_record(page, "K-2001")
        fill_and_save(page)

    with taught(new_user, tmp_path_factory.mktemp("desk"), show) as claim:
        yield claim


def test_a_proposed_field_is_used_and_counted_and_no_value_is_sent(user, claim):
    with choosing(user, "Sum due") as asked:
        report = claim.saves(user, "K-2003", ["reworded"], FLAG)
    assert (report["model_calls"], report["outcome_envelope"]["model_calls"], len(asked)) == (1, 1, 1)
    assert report["rung_counts"]["grounder"] == report["heal_count"] == 1
    ((name,),) = claim.desk.store.sql("SELECT name FROM members WHERE number = 'K-2003'")
    sent = json.dumps(asked)
    assert "Discount for" in sent
    assert not [value for value in (name, "2003", "20.50") if value in sent]


@pytest.mark.parametrize("choice", ["Discount", "Nothing like it"])
def test_a_wrong_proposal_or_none_writes_nothing(user, claim, choice):
    with choosing(user, choice) as asked:
        claim.stops(user, "K-2003", ["reworded"], FLAG)
    assert len(asked) == 1


def test_no_model_is_asked_unbidden_in_a_healthy_run_about_the_save_or_on_a_wrong_record(user, claim):
    with choosing(user, "Sum due") as asked:
        claim.stops(user, "K-2003", ["reworded"])
        assert claim.saves(user, "K-2003", [], FLAG)["model_calls"] == 0
        claim.stops(user, "K-2003", ["removed"], FLAG)
        claim.stops(user, "K-2002", ["reworded", "wrong-link"], FLAG)
    assert asked == []


def test_without_a_key_the_run_goes_on(user, claim):
    assert claim.saves(without_a_model(user), "K-2004", [], FLAG)["model_calls"] == 0
