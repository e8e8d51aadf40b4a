"""`emit-skill`, `emit-mcp`, and the Python entry points around the server."""

import json
import shlex
import sys

import pytest
from openadapt_flow.agent import cli, mcpb_entry
from openadapt_flow.emit import emit_mcp_server, emit_skill
from support.agent import DONE, WORKFLOW, Agent, told
from support.clinic import CLAIM, SHOWN, row
from support.process import Process
from support.serving import Operator
from support.user import UNGATED


@pytest.fixture
def bundle(user, clinic, claim_task):
    return Operator(user, claim_task).bundle


def test_a_skills_command_works_from_its_folder(user, clinic, bundle):
    skill = emit_skill(bundle, user.cwd / "skills")
    text = (skill / "SKILL.md").read_text()
    assert skill == user.cwd / "skills" / "task"
    assert not any(value in text for value in SHOWN.values())
    (skill / "inputs.json").write_text(json.dumps(CLAIM))
    _, *args = shlex.split(text.split("```bash\n")[1].split("```")[0])
    done = Process([*user.command, *args, *UNGATED], env=user.env, cwd=skill).finish()
    assert done.code == 0, done.output
    assert clinic.new_claims() == [row(CLAIM)]


def test_a_cards_words_stay_text_in_a_skill(user, bundle):
    purpose = 'Add: "it" --- \n# <script>`x`</script> {name}'
    (bundle / "openadapt-card.json").write_text(json.dumps({"name": WORKFLOW, "purpose": purpose}))
    assert cli.main(["emit-skill", str(bundle), "--out", str(user.cwd / "skills")]) == 0
    (path,) = (user.cwd / "skills" / "add-claim").iterdir()
    _, front, body = path.read_text().split("---", 2)
    name, description = front.strip().splitlines()
    assert name == "name: add-claim"
    assert json.loads(description.removeprefix("description: ")).endswith(" ".join(purpose.split()))
    assert "<script>" not in body
    assert f"`{WORKFLOW}`" in body


def test_an_emitted_server_runs_wherever_it_is_moved(user, clinic, bundle):
    user.succeeds("emit-mcp", bundle, "--out", "out/claims.py")
    server = (user.cwd / "out").rename(user.cwd / "moved") / "claims.py"
    with Agent(user, *UNGATED, command=[sys.executable, server]) as agent:
        assert told(agent.run("claim-0001", CLAIM)) == DONE
    assert clinic.new_claims() == [row(CLAIM)]


def test_emitting_loses_nothing(user, bundle):
    server = emit_mcp_server(bundle, user.cwd / "out" / "server.py")
    emit_mcp_server(bundle, server)
    assert sorted(path.name for path in server.parent.iterdir()) == ["bundle", "server.py"]
    (server.parent / "bundle" / "deploy.yaml").write_text("# edited")
    emit_mcp_server(bundle, server)
    assert (server.parent / "bundle.previous-1" / "deploy.yaml").read_text() == "# edited"
    (user.cwd / "mine.py").write_text("mine")
    (user.cwd / "bundle").mkdir()
    for taken in ("mine.py", "server.py", "out"):
        with pytest.raises(FileExistsError):
            emit_mcp_server(bundle, user.cwd / taken)
    assert (user.cwd / "mine.py").read_text() == "mine"
    with pytest.raises(ValueError, match="inside the bundle"):
        emit_skill(bundle, bundle / "skills")
    with pytest.raises(ValueError, match="not a bundle"):
        emit_skill(user.cwd / "missing", user.cwd / "skills")


def test_an_mcp_bundles_settings_start_the_server(new_user, bundle):
    settings = {"OPENADAPT_AGENT_BUNDLES_DIR": str(bundle), "OPENADAPT_AGENT_ALLOW_RUN": "True"}
    with (
        new_user(**settings) as user,
        Agent(user, command=[sys.executable, "-m", "openadapt_flow.agent.mcpb_entry"]) as agent,
    ):
        assert agent.call("list_workflows")["run_tools_enabled"]
    with pytest.raises(ValueError, match="ALLOW_RUN"):
        mcpb_entry.build_argv(settings | {"OPENADAPT_AGENT_ALLOW_RUN": "maybe"})
    assert [cli.main(argv) for argv in (["--version"], ["repair"], [])] == [0, 2, 2]
