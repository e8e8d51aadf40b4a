import subprocess

import pytest
from homebank import HomeBank
from sitting import TOKEN
from support.desktop import Desktop
from support.paths import COMMAND


@pytest.fixture
def desktop():
    with Desktop() as desktop:
        yield desktop


@pytest.fixture
def books(desktop, tmp_path):
    """HomeBank, open, with the `url` of its relay and the `flags` that choose its window."""
    listen = ["--listen", "127.0.0.1:0", "--app", "homebank"]
    relay = desktop.start(COMMAND, "relay", *listen, stdout=subprocess.PIPE, OAFLOW_AGENT_TOKEN=TOKEN)
    books = HomeBank(desktop, tmp_path)
    books.url = "https://" + relay.stdout.readline().decode().split()[-1]
    books.flags += ["--agent-url", books.url]
    books.open()
    return books


@pytest.fixture
def about_to_save(task, user, app):
    """A run of the module's task that has filled the form, and waits for a yes."""
    app.open()
    run = user.run(task, app.asked, gated=True, terminal=True)
    run.process.question()
    return run
