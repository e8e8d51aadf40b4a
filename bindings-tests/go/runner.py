"""Builds the Go programs: the runner through pkg-config, and the example through plain CGO flags."""

import os
import subprocess
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def output(*argv, **options):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True, **options).stdout.strip()


def make(folder, library_dir, scratch, tags, **flags):
    go = output(CHECKOUT / "scripts/install-toolchains.sh", "go")
    # conda-forge's Go has cgo off, and names no C compiler.
    env = {"CC": "cc", **os.environ, "CGO_ENABLED": "1", "GOTOOLCHAIN": "local", "GOPROXY": "off", **flags}
    env["GOFLAGS"] = f"-buildvcs=false -tags={tags}"
    # Go's cache does not see the header change.
    env["CGO_CFLAGS"] = f"-DOAF_HEADER_TIME={(CHECKOUT / 'include/openadapt_flow.h').stat().st_mtime_ns}"
    gofmt = Path(go).resolve().with_name("gofmt")
    assert output(gofmt, "-l", CHECKOUT / "bindings/go", folder) == "", "run gofmt"
    output(go, "vet", ".", "openadapt-flow/go", cwd=folder, env=env)
    output(go, "build", "-o", scratch / "program", cwd=folder, env=env)
    return [scratch / "program"], {"LD_LIBRARY_PATH": library_dir, "DYLD_LIBRARY_PATH": library_dir}


def build(library_dir, scratch):
    return make(Path(__file__).parent, library_dir, scratch, "", PKG_CONFIG_PATH=library_dir / "pkgconfig")


def example(library_dir, scratch):
    flags = {"CGO_CPPFLAGS": f"'-I{library_dir.parent}/include'", "CGO_LDFLAGS": f"'-L{library_dir}'"}
    return make(CHECKOUT / "examples/go", library_dir, scratch, "oaf_no_pkgconfig", **flags)
