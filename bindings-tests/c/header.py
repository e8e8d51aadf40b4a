"""Reads the declarations out of the header."""

import re

from support.paths import CHECKOUT

PATH = CHECKOUT / "include/openadapt_flow.h"
CODE = re.sub(r"/\*.*?\*/|//[^\n]*", "", PATH.read_text(), flags=re.DOTALL).replace("struct oaf_", "oaf_")
CONSTANTS = {name: int(value) for name, value in re.findall(r"#define (OAF_\w+) (\d+)", CODE)}
STATEMENTS = [" ".join(text.split()) for text in re.sub(r'(?m)^(#|extern "C"|}).*', "", CODE).split(";")][:-1]


def parameters(statement):
    """Each parameter's type and name."""
    words = statement[statement.rindex("(") + 1 : -1].split(", ")
    return [re.fullmatch(r"(.*?) ?(\w+)", word).groups() for word in words if word != "void"]


FUNCTIONS = {
    re.search(r"(\w+)\(", statement)[1]: statement
    for statement in STATEMENTS
    if not statement.startswith("typedef")
}


def promises():
    """One line for each thing that a built program depends on. A parameter's name is not one."""
    lines = [f"{name} = {value}" for name, value in CONSTANTS.items() if name != "OAF_ABI_VERSION"]
    for statement in STATEMENTS:
        if statement.endswith(")"):
            types = ", ".join(kind for kind, _ in parameters(statement))
            statement = f"{statement[: statement.rindex('(')]}({types})"
        lines.append(statement)
    return lines
