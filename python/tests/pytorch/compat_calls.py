"""Small calls of every function of scatter_compat, and the tables of its page in the manual."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from skatter.torch import scatter_compat

SCATTERS = ["sum", "mul", "mean", "min", "max", "std", "logsumexp", "softmax", "log_softmax"]
SEGMENTS = ["sum", "mean", "min", "max"]


@dataclass(frozen=True)
class Call:
    """A call along axis 1 of a `src` of rank 3."""

    name: str
    form: str
    has_out: bool = False

    def __str__(self) -> str:
        return f"{self.name}-{self.form}{'-out' if self.has_out else ''}"

    def draw(self, grown: int = 0, dtype: torch.dtype = torch.float64) -> tuple[Tensor, ...]:
        """Returns `src`, the index and any `out`. Each extent is larger by `grown`."""
        generator = torch.Generator().manual_seed(grown)
        batch, entries, width, groups = 2 + grown, 5 + grown, 2 + grown, 3 + grown

        def values(extent: int) -> Tensor:
            draws = torch.rand(batch, extent, width, generator=generator, dtype=torch.float64)
            return (draws + 0.5 if dtype.is_floating_point else draws * 14 - 7).to(dtype)

        shape = {
            "shared": [entries],
            "rows": [batch, entries],
            "columns": [1, entries, width],
            "full": [batch, entries, width],
        }[self.form]
        if self.form == "shared" and not self.name.startswith("scatter"):
            shape = [1, entries]
        if self.name.endswith("csr"):
            index = torch.randint(entries, (shape[0], groups + 1), generator=generator).sort()[0]
            index[-1, -1] = entries
        else:
            # Group 1 stays empty.
            index = torch.randint(groups, shape, generator=generator)
            index = index.masked_fill(index == 1, 0)
            index.view(-1)[-1] = groups - 1
        src, out = values(entries), values(groups)
        if self.name.startswith("gather"):
            src, out = out, src
        return (src, index, out) if self.has_out else (src, index)

    def __call__(
        self, *tensors: Tensor, function: Any = None, **keywords: Any
    ) -> tuple[Tensor, ...]:
        """Returns the results, and then a copy of `out` as the call left it."""
        src, index, *outs = tensors
        outs = [out.clone() for out in outs]
        dim = [1] if self.name.startswith("scatter") else []
        function = function or getattr(scatter_compat, self.name)
        results = function(src, index, *dim, *outs, **keywords)
        return (*(results if isinstance(results, tuple) else [results]), *outs)

    def takes_dim_size(self) -> bool:
        return not (self.has_out or self.name.startswith("gather") or self.name.endswith("csr"))


_SEGMENTED = [
    *(f"segment_{reduce}_{kind}" for reduce in SEGMENTS for kind in ("coo", "csr")),
    "gather_coo",
    "gather_csr",
]
CALLS = [
    Call(name, form, has_out)
    for names, forms in [
        ([f"scatter_{reduce}" for reduce in SCATTERS], ["shared", "rows", "columns", "full"]),
        (_SEGMENTED, ["shared", "rows"]),
    ]
    for name in names
    for form in forms
    for has_out in ([False] if name.endswith("softmax") else [False, True])
]


class Model(torch.nn.Module):  # type: ignore[misc]
    """Makes several calls, so that one graph holds them all."""

    def __init__(self, calls: list[Call]) -> None:
        super().__init__()
        self.calls = calls

    def draw(self, grown: int = 0, dtype: torch.dtype = torch.float32) -> tuple[Tensor, ...]:
        return tuple(x for call in self.calls for x in call.draw(grown, dtype))

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        results: list[Tensor] = []
        for call in self.calls:
            count = 3 if call.has_out else 2
            # An exporter would merge `out` with the result that it is.
            results += [x.clone() for x in call(*tensors[:count])]
            tensors = tensors[count:]
        return tuple(results)


def manual_rows(heading: str) -> list[list[str]]:
    """Returns the cells of the first table below a heading."""
    section = Path("docs/from-torch-scatter.md").read_text().partition(f"# {heading}\n")[2]
    table = next(block for block in section.split("\n\n") if block.startswith("|"))
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def run_cell(cell: str, *scopes: dict[str, Any]) -> Any:
    """Evaluates the first piece of code in a cell. Later scopes hide earlier ones."""
    code = re.findall("`(.*?)`", cell)[0]
    return eval(code, {name: x for scope in scopes for name, x in scope.items()})
