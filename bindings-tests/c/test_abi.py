"""The header, the symbols, and the promise that neither changes."""

import subprocess
from pathlib import Path

import header
import pytest
from runner import STRICT


@pytest.mark.parametrize("compiler", [["cc", "-xc", "-std=c99"], ["g++", "-xc++", "-std=c++17"]], ids=str)
def test_the_header_compiles_strictly_and_links(compiler, library_dir, tmp_path):
    source = (
        "#include <openadapt_flow.h>\n" * 2
        + "int main(void) { return oaf_abi_version() != OAF_ABI_VERSION; }\n"
    )
    flags = [
        f"-I{library_dir}/../include",
        f"-L{library_dir}",
        f"-Wl,-rpath,{library_dir}",
        "-lopenadapt_flow",
    ]
    subprocess.run([*compiler, *STRICT, "-", *flags, "-o", tmp_path / "a"], input=source.encode(), check=True)
    assert subprocess.run([tmp_path / "a"]).returncode == 0


def test_nothing_that_was_promised_is_removed_or_changed():
    lines = Path(__file__).with_name("abi.txt").read_text().splitlines()
    promised = {line for line in lines if not line.startswith("#")}
    assert promised - set(header.promises()) == set(), "programs that are already built depend on these"
    assert set(header.promises()) - promised == set(), "list these in abi.txt, under a new version"
    versions = [line for line in lines if line.startswith("# ABI version")]
    assert len(versions) == header.CONSTANTS["OAF_ABI_VERSION"]


@pytest.mark.parametrize(("flag", "suffix"), [("--dynamic", "so"), ("--extern-only", "a")])
def test_the_library_exports_the_headers_functions_and_nothing_else(library_dir, flag, suffix):
    library = library_dir / f"libopenadapt_flow.{suffix}"
    listed = subprocess.check_output(["nm", flag, "--defined-only", library], text=True).splitlines()
    assert {line.split()[2] for line in listed if len(line.split()) == 3} == set(header.FUNCTIONS)
    assert all(name.startswith("oaf_") for name in header.FUNCTIONS)
