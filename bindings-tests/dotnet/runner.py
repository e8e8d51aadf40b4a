"""Builds the C# programs, with no package feed and nothing written in the checkout."""

import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
QUIET = {
    "DOTNET_CLI_TELEMETRY_OPTOUT": "1",
    "DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE": "1",
    "DOTNET_GENERATE_ASPNET_CERTIFICATE": "false",
    "DOTNET_NOLOGO": "1",
    "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "1",
}


def make(project, library_dir, scratch):
    find = [CHECKOUT / "scripts/install-toolchains.sh", "dotnet"]
    dotnet = subprocess.run(find, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()
    feeds = scratch / "nuget.config"
    feeds.write_text("<configuration><packageSources><clear/></packageSources></configuration>")
    # With a newer SDK beside it, that one would want to download the parts of 8.
    (scratch / "global.json").write_text('{"sdk": {"version": "8.0.100", "rollForward": "latestFeature"}}')
    options = ["--disable-build-servers", "--artifacts-path", scratch, f"-p:RestoreConfigFile={feeds}"]
    subprocess.run([dotnet, "build", project, *options], check=True, cwd=scratch, env=os.environ | QUIET)
    program = scratch / "bin" / project.stem / "debug" / f"{project.stem}.dll"
    paths = {"LD_LIBRARY_PATH": library_dir, "DYLD_LIBRARY_PATH": library_dir}
    return [dotnet, program], {"DOTNET_EnableDiagnostics": "0", **paths}


def build(library_dir, scratch):
    return make(Path(__file__).with_name("Runner.csproj"), library_dir, scratch)


def example(library_dir, scratch):
    return make(CHECKOUT / "examples/dotnet/AddClaim.csproj", library_dir, scratch)
