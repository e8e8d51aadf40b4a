"""A program as a page, as Mermaid and as JSON."""

import json

from support import browser

NAME = '<script>alert(1)</script> "a"] --> x'


def test_each_form_has_the_steps_and_checks_and_text_stays_text(user, claim_task):
    user.succeeds("compile", claim_task.recording, "--out", "b", "--name", NAME, "--accept-checks")
    graph = json.loads(user.succeeds("visualize", "b", "--format", "json"))
    (save,) = [node for node in graph["nodes"] if node["saves"]]
    assert "<member>" in " ".join(save["identity"])
    assert "claims" in save["effects"][0]
    ids = [node["id"] for node in graph["nodes"]]
    assert [(edge["source"], edge["target"]) for edge in graph["edges"]] == list(
        zip(ids, ids[1:], strict=False)
    )

    lines = user.succeeds("visualize", "b", "--format", "mermaid").splitlines()
    assert [line.count('"') for line in lines[1 : len(ids) + 1]] == [2] * len(ids)
    assert "#60;member#62;" in "".join(lines)

    user.succeeds("visualize", "b", "-o", "out/program.html")
    with browser.chromium() as endpoint, browser.person(endpoint, "about:") as page:
        page.goto((user.cwd / "out/program.html").as_uri())
        assert page.inner_text("h1") == NAME
        assert (page.locator(".node").count(), page.locator("script, [src], [href]").count()) == (
            len(ids) - 2,
            0,
        )


def test_a_drawing_to_share_has_only_the_shape(user, claim_task):
    for form in ("html", "mermaid", "json"):
        drawn = user.succeeds("visualize", claim_task.bundle, "--format", form, "--profile", "remote-safe")
        assert "Save" in drawn
        assert not [word for word in ("member", "claims", "K-2041", "Amount") if word in drawn]
    kept = claim_task.bundle / "workflow.json"
    assert user.call("visualize", claim_task.bundle, "--format", "json", "-o", kept).code == 2
