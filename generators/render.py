"""Renders one Jinja template with the variables in a JSON file."""

import argparse
import json
from pathlib import Path

import jinja2


def camel(name: str) -> str:
    """Turns a name in the matrix into its C++ spelling: fold_blocks becomes FoldBlocks."""
    return "".join(word.capitalize() for word in name.split("_"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("template", type=Path)
    parser.add_argument("variables", type=Path)
    parser.add_argument("output", type=Path)
    args = parser.parse_args()

    environment = jinja2.Environment(
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters["camel"] = camel
    template = environment.from_string(args.template.read_text())
    args.output.write_text(template.render(json.loads(args.variables.read_text())))


if __name__ == "__main__":
    main()
