"""Installs the library, and builds each language's programs against it. README.md has the protocol."""

import importlib.util
import os
import subprocess
from pathlib import Path

import pytest

pytest.register_assert_rewrite("support")

from support.clinic import SHOWN, Clinic, add_claim, row  # noqa: E402
from support.paths import CHECKOUT  # noqa: E402
from support.process import Process  # noqa: E402
from support.relay import Relay, serving  # noqa: E402
from support.user import User  # noqa: E402

HERE = Path(__file__).parent


def load(path):
    spec = importlib.util.spec_from_file_location(f"{path.parent.name}_runner", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


LANGUAGES = {path.parent.name: load(path) for path in sorted(HERE.glob("*/runner.py"))}


class Program:
    def __init__(self, argv, env):
        self.argv, self.env = argv, {name: str(value) for name, value in env.items()}

    def start(self, user, *words, **options):
        # A runner may hand back the whole environment, but the home must stay the test's.
        own = {name: user.env[name] for name in ("HOME", "TMPDIR")}
        argv = [str(word) for word in (*self.argv, *words)]
        user.started.append(Process(argv, env={**user.env, **self.env, **own}, cwd=user.cwd, **options))
        return user.started[-1]


@pytest.fixture(scope="session")
def library_dir(tmp_path_factory):
    prefix = os.environ.get("OAF_PREFIX")
    if not prefix:
        prefix = tmp_path_factory.mktemp("prefix")
        subprocess.run(["make", "library", f"PREFIX={prefix}", "PROFILE=dev"], cwd=CHECKOUT, check=True)
    return Path(prefix).resolve() / "lib"


@pytest.fixture(scope="session", params=LANGUAGES)
def runner(request, library_dir, tmp_path_factory):
    return Program(*LANGUAGES[request.param].build(library_dir, tmp_path_factory.mktemp(request.param)))


@pytest.fixture(scope="session", params=[name for name, one in LANGUAGES.items() if hasattr(one, "example")])
def example(request, library_dir, tmp_path_factory):
    return Program(*LANGUAGES[request.param].example(library_dir, tmp_path_factory.mktemp(request.param)))


@pytest.fixture(scope="session")
def new_user(tmp_path_factory):
    # A short name, because Chromium puts a socket under TMPDIR and socket paths are limited.
    return lambda: User(tmp_path_factory.mktemp("u"))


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
    clinic_server.reset()
    return clinic_server


@pytest.fixture
def relay(clinic):
    with serving(Relay(clinic.port)) as relay:
        yield relay


@pytest.fixture(scope="session")
def bundle(runner, new_user, clinic_server):
    """Adding a claim, as the language under test recorded and compiled it."""
    clinic_server.reset()
    with new_user() as teacher:
        folders = teacher.cwd / "rec", teacher.cwd / "bundle"
        done = runner.start(teacher, "teach", clinic_server.url, clinic_server.source, *folders).finish()
        assert (done.code, done.stdout) in [(0, "compiled\n"), (0, "unsupported\n")], done.output
        if done.stdout == "unsupported\n":
            teacher.teach(clinic_server.url, add_claim, clinic_server.source, SHOWN)
    assert clinic_server.new_claims() == [row(SHOWN)]
    return folders[1]


@pytest.fixture(scope="session")
def shown_bundle(new_user, clinic_server):
    """The same task, shown by a person and compiled by the command."""
    clinic_server.reset()
    with new_user() as teacher:
        return teacher.teach(clinic_server.url, add_claim, clinic_server.source, SHOWN).bundle
