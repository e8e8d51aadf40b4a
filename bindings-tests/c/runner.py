"""Builds C programs as a user would, with the flags that pkg-config gives."""

import os
import shlex
import subprocess
from pathlib import Path

HERE = Path(__file__).parent
STRICT = ["-Wall", "-Wextra", "-Werror", "-pedantic"]


def compiled(source, library_dir, scratch, static=False):
    ask = ["pkg-config", "--cflags", "--libs", "openadapt_flow", *(["--static"] if static else [])]
    env = {**os.environ, "PKG_CONFIG_PATH": str(library_dir / "pkgconfig")}
    flags = shlex.split(subprocess.check_output(ask, env=env, text=True))
    if static:
        flags[flags.index("-lopenadapt_flow")] = library_dir / "libopenadapt_flow.a"
    program = scratch / source.stem
    subprocess.run(["cc", "-std=c99", "-g", "-pthread", *STRICT, source, *flags, "-o", program], check=True)
    return [program], {} if static else {"LD_LIBRARY_PATH": library_dir}


def build(library_dir, scratch):
    return compiled(HERE / "runner.c", library_dir, scratch)


def example(library_dir, scratch):
    return compiled(HERE.parents[1] / "examples/c/add_claim.c", library_dir, scratch, static=True)
