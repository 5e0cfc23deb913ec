"""Describes the C ABI, one fact a line, from a folder that has skatter.h."""

import os
import re
import subprocess
import tempfile
from pathlib import Path


def _declarations(include: Path) -> str:
    text = re.sub(r"/\*.*?\*/", " ", (include / "skatter.h").read_text(), flags=re.S)
    return " ".join(re.sub(r"^#.*", "", text, flags=re.M).split())


def _type_and_name(declaration: str) -> tuple[str, str]:
    ((base, name, extent),) = re.findall(r"^(.*?) ?(\w+)(\[\w+\])?$", declaration.strip())
    return base + extent, name


def _signature(result: str, parameters: str) -> str:
    types = (_type_and_name(each)[0] or "void" for each in parameters.split(","))
    return f"{result.strip()} ({', '.join(types)})"


def _evaluate(include: Path, facts: list[tuple[str, str]]) -> list[str]:
    """Has the compiler fill each text's %zu with the value of its expression."""
    body = "".join(f'printf("{text}\\n", (size_t)({value}));' for text, value in facts)
    source = f"#include <stdio.h>\n#include <skatter.h>\nint main(void) {{ {body} }}"
    with tempfile.TemporaryDirectory() as folder:
        command = [os.environ["CC"], f"-I{include}", "-xc", "-", "-o", f"{folder}/facts"]
        subprocess.run(command, input=source, text=True, check=True)
        return subprocess.check_output(f"{folder}/facts", text=True).splitlines()


def describe(include: Path) -> list[str]:
    header = _declarations(include)
    constants = ["SKATTER_MAX_RANK", "SKATTER_WORKSPACE_ALIGNMENT"]
    for body in re.findall(r"typedef enum \w+ \{(.*?)\}", header):
        constants += re.findall(r"(SKATTER_\w+)", body)
    facts = [(f"constant {name} %zu", name) for name in constants]
    for struct, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", header):
        facts.append((f"size {struct} %zu", f"sizeof({struct})"))
        for field_type, field in map(_type_and_name, body.split(";")[:-1]):
            facts.append(
                (f"field {struct}.{field} %zu {field_type}", f"offsetof({struct}, {field})")
            )

    callbacks = re.findall(r"typedef (\w+) \(\*(\w+)\)\((.*?)\)", header)
    functions = re.findall(r"SKATTER_API (.*?)(\w+)\((.*?)\)", header)
    return [
        *_evaluate(include, facts),
        *(f"callback {name} {_signature(result, rest)}" for result, name, rest in callbacks),
        *(f"function {name} {_signature(result, rest)}" for result, name, rest in functions),
    ]
