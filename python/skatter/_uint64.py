"""Messages about a uint64 index, which the kernels see as int64. The extension is the only user."""

import re
from typing import Any

INT64_MAX = 2**63 - 1


def with_true_values(message: str, indices: dict[str, Any]) -> str | None:
    """Returns the message with the values that one of `indices` really holds, if it quotes one."""
    name = re.split(r"\W", message)[0]
    if (index := indices.get(name)) is None:
        return None
    if found := re.match(rf"({name}(?:\[([\d, ]+)\])?) is -?\d+( after \d+)?", message):
        element, coordinates, after = found.groups()
        position = tuple(map(int, coordinates.split(","))) if coordinates else ()
        start = f"{element} is {index[position].item()}"
        if after:
            start += f" after {index[position[0] - 1].item()}"
        return start + message[found.end() :]
    if message.startswith(f"{name} has the value {INT64_MAX}"):
        return message.replace(str(INT64_MAX), str(max(index.tolist())), 1)
    return None
