"""The simulator is worth only what it catches, so a copy of the engine is broken on purpose."""

import re
import shutil
import subprocess

import pytest
from support.paths import CHECKOUT

pytestmark = pytest.mark.sabotage

COPY = CHECKOUT / ".cache" / "sabotage"
# Each is a file of the engine, a text in it, what that becomes, and the promise that must then break.
BREAKS = {
    "clicks before the intent is durable": (
        "save/mod.rs",
        "            .map_err(ledger_stop)?;\n        Ok(SavePermit",
        "            .ok();\n        Ok(SavePermit",
        "promise [24]",
    ),
    "takes a lost reply for a save that never left": (
        "save/standing.rs",
        "Entry::Delivered { delivery } => standing",
        "Entry::Delivered { delivery: Delivery::Unknown { .. } } => standing.intent = None,\n"
        "Entry::Delivered { delivery } => standing",
        "promise [24]",
    ),
    "does not check the request": (
        "save/mod.rs",
        "Ok(SavePermit { demands })",
        "Ok(SavePermit { demands: demands.into_iter().take(0).collect() })",
        "promise 1",
    ),
    "trusts the app's reply": (
        "save/standing.rs",
        "return if confirmed {",
        "return if confirmed || matches!(self.delivery, Some(Delivery::Sent { .. })) {",
        "promise 3",
    ),
    "does not read the form again after a yes": (
        "run/saving.rs",
        "last.form == look.form",
        "last.form.len() == look.form.len()",
        "not what was approved",
    ),
}


@pytest.fixture(scope="module")
def engine():
    shutil.rmtree(COPY / "source", ignore_errors=True)
    for folder in ("benches", "core", "ffi", "python"):
        ignore = shutil.ignore_patterns("openadapt_flow")
        shutil.copytree(CHECKOUT / folder, COPY / "source" / folder, ignore=ignore, copy_function=shutil.copy)
    for file in ("Cargo.toml", "Cargo.lock"):
        shutil.copy(CHECKOUT / file, COPY / "source")
    return COPY / "source" / "core" / "engine" / "src"


@pytest.mark.parametrize("name", BREAKS)
def test_the_simulator_catches_an_engine_that(name, engine):
    file, sound, broken, promise = BREAKS[name]
    source = (engine / file).read_text()
    assert source.count(sound) == 1, "the engine has changed, so this break must be written again"
    (engine / file).write_text(source.replace(sound, broken))
    try:
        simulate = ["cargo", "run", "--locked", "--target-dir", COPY / "target", "-poaf-sim", "10000"]
        done = subprocess.run(simulate, cwd=COPY / "source", capture_output=True, text=True, timeout=850)
    finally:
        (engine / file).write_text(source)
    assert re.search(f"^VIOLATION at seed .*{promise}", done.stdout), done.stdout + done.stderr
