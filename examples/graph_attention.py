"""Trains a two-layer graph attention network (Velickovic et al. 2018), the same way on every run.

The model is plain PyTorch Geometric. The one line that is skatter's is `skatter.pyg.enable()`.
An edge list has no features or labels, so the task is made from the graph: a node's label is its
community, and its features are a hint that is too noisy to tell that without the neighbours'.
"""

import argparse
import csv
import io
import os
import re
import sys
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import scipy
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch_geometric.nn import GATConv, SimpleConv
from torch_geometric.utils import add_remaining_self_loops, to_undirected

import skatter.pyg

CLASSES = 7
# A spreadsheet's error, such as #N/A or #DIV/0!, is a bad cell and not the start of a comment.
COMMENT = re.compile(r"(%|#(?!N/A|[A-Z/0]+[!?])).*")


def parse_id(cell: str) -> int | None:
    """Takes 35, or 35.0 or 3.5e+01 as numpy.savetxt writes it, but no number that was rounded."""
    if not re.fullmatch(r"-?\d+(\.\d+)?([eE]\+?\d\d?)?", cell):
        return None
    number = Decimal(cell)
    is_exact = number == int(number) and int(number.as_tuple().exponent) <= 0
    return int(number) if is_exact and abs(number) < 2**63 else None


def read_table(text: str) -> pd.DataFrame:
    """Returns the cells as text. Rows are labelled by their line, and columns count from 1."""
    lines = [COMMENT.sub("", line).rstrip() for line in text.split("\n")]
    first = next((number for number, line in enumerate(lines) if line), None)
    if first is None:
        raise ValueError("it has no edges")
    sniffer = csv.Sniffer()
    # Commas rank below tabs and semicolons, between which they are part of a number.
    sniffer.preferred = list("\t;,| ")
    try:
        separator = sniffer.sniff(lines[first].lstrip(), "\t;,| ").delimiter
    except csv.Error:
        raise ValueError(f"line {first + 1} is {lines[first][:60]!r}, not two columns") from None
    table = pd.read_csv(
        io.StringIO("\n".join(lines)),
        sep=r"\s+" if separator == " " else separator,
        header=None,
        dtype=str,
        na_filter=False,
        skiprows=first,
        skip_blank_lines=False,
        skipinitialspace=True,
    )
    table.index += first + 1
    table.columns += 1
    table = table.apply(lambda column: column.str.strip())
    return table[(table != "").any(axis=1)]


def counts_up(cells: pd.Series) -> bool:
    """Whether they are 0, 1, 2, ... or 1, 2, 3, ..., as the numbers of rows or columns are."""
    return len(cells) > 1 and any(
        cells.tolist() == list(map(str, range(start, start + len(cells)))) for start in (0, 1)
    )


def split_header(table: pd.DataFrame) -> tuple[list[str], pd.DataFrame]:
    """A header has no number in it, or is the one that pandas gives to unnamed columns: `,0,1`."""
    top = table.iloc[0]
    if pd.to_numeric(top, errors="coerce").isna().all() or (not top[1] and counts_up(top.iloc[1:])):
        return top.str.lower().tolist(), table.iloc[1:]
    return [], table


def default_columns(names: list[str], rows: pd.DataFrame) -> tuple[int, int]:
    """Returns the columns of the sources and the targets, or says why the file does not tell."""
    if "source" in names and "target" in names:
        return names.index("source") + 1, names.index("target") + 1
    # pandas and R give no name to their column of row labels.
    first = 2 if names[:1] == [""] else 1
    width = rows.shape[1] - first + 1
    if width > 2 and len(rows) == 2 and rows.loc[:, first:].map(parse_id).notna().all(axis=None):
        raise ValueError(
            f"it has two lines of {width} ids, which may be the rows of an edge_index. Save that "
            f"transposed, with an edge on each line, or else pass --columns {first} {first + 1}"
        )
    if width > 2 and counts_up(rows[first]):
        raise ValueError(
            f"column {first} counts the lines, so it may hold row numbers and not nodes. Pass "
            f"--columns {first + 1} {first + 2} if it does, or else --columns {first} {first + 1}"
        )
    if width > 2:
        print(f"The edges are columns {first} and {first + 1}; see --columns.", file=sys.stderr)
    return first, first + 1


def read_edge_list(text: str, columns: Sequence[int] | None) -> Tensor:
    table = read_table(text)
    names, rows = split_header(table) if len(table) else ([], table)
    if rows.empty:
        raise ValueError("it has no edges")
    columns = columns or default_columns(names, rows)
    if not set(columns) <= set(rows.columns):
        raise ValueError(f"it has {rows.shape[1]} columns, but the ids are to be in {columns}")
    edges = []
    for line, *cells in rows[list(columns)].itertuples(name=None):
        edges.append([parse_id(cell) for cell in cells])
        for column, cell, parsed in zip(columns, cells, edges[-1], strict=True):
            if parsed is None:
                found = f"{cell[:60]!r}, not a whole number that fits int64" if cell else "empty"
                raise ValueError(f"column {column} of line {line} is {found}")
    return torch.tensor(edges)


def read_matrix_market(text: str) -> Tensor:
    matrix = scipy.sparse.coo_array(scipy.io.mmread(io.StringIO(text), spmatrix=False))
    if matrix.shape[0] != matrix.shape[1]:
        raise ValueError(f"the matrix has the shape {matrix.shape}, but a graph's is square")
    if matrix.nnz == 0:
        raise ValueError("it has no edges")
    return torch.from_numpy(np.stack(matrix.coords, 1)).long() + 1


def read_edges(path: Path, columns: Sequence[int] | None = None) -> Tensor:
    """Returns the two ids of each edge, from an edge list or a Matrix Market file."""
    text = path.read_text("utf-8-sig")
    if banner := re.match(r"\s*%+MatrixMarket\b", text, re.IGNORECASE):
        # SciPy takes the banner in one spelling only.
        return read_matrix_market(f"%%MatrixMarket{text[banner.end() :]}\n")
    return read_edge_list(text, columns)


def generate_edges(nodes: int, generator: torch.Generator) -> Tensor:
    """Four in five edges stay within one of the communities."""
    sources, targets = torch.randint(nodes, (2, 5 * nodes), generator=generator)
    nearby = (targets - targets % CLASSES + sources % CLASSES) % nodes
    stays = torch.rand(len(sources), generator=generator) < 0.8
    return torch.stack([sources, torch.where(stays, nearby, targets)], 1)


def build_graph(edges: Tensor) -> Tensor:
    """Returns an edge_index with the ids numbered from 0, each edge's reverse and each loop."""
    ends = edges.unique(return_inverse=True)[1]
    return add_remaining_self_loops(to_undirected(ends.T))[0]


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.first = GATConv(CLASSES, 8, heads=8)
        self.second = GATConv(64, CLASSES)

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        return self.second(functional.elu(self.first(x, edge_index)), edge_index)


def make_task(edge_index: Tensor, nodes: int, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """Returns features and labels. Random signals spread along the edges, within communities."""
    signals, spread = torch.randn(nodes, CLASSES, generator=generator), SimpleConv("mean")
    for _ in range(16):
        signals = spread(signals, edge_index)
    labels = (signals - signals.mean(0)).argmax(1)
    noise = torch.randn(nodes, CLASSES, generator=generator)
    return functional.one_hot(labels, CLASSES) + 0.7 * noise, labels


def train(edge_index: Tensor, epochs: int, generator: torch.Generator) -> None:
    nodes = int(edge_index.max()) + 1
    print(f"{nodes:,} nodes and {edge_index.shape[1]:,} edges, with reverses and loops")
    features, labels = make_task(edge_index, nodes, generator)
    known = torch.arange(nodes) % 2 == 0
    model = Network()
    optimiser = torch.optim.Adam(model.parameters(), lr=0.02)
    for epoch in range(1, epochs + 1):
        logits = model(features, edge_index)
        loss = functional.cross_entropy(logits[known], labels[known])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if epoch in (1, epochs) or epoch % 10 == 0:
            accuracy = (logits.argmax(1) == labels)[~known].float().mean()
            # Nine digits tell any two float32 values apart.
            print(
                f"epoch {epoch:4}  loss {loss.item():<12.9g}  held-out accuracy {accuracy:.1%}",
                flush=True,
            )


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(
        "./bazelw run //examples:graph_attention --", description=__doc__
    )
    parser.add_argument(
        "edges",
        nargs="?",
        type=Path,
        help="a Matrix Market file, or a table of one edge a line; by default a random graph",
    )
    parser.add_argument(
        "--columns",
        nargs=2,
        type=int,
        metavar="N",
        help="the table's two columns of ids, counted from 1; by default those named source and "
        "target, or else the first two after any row labels",
    )
    parser.add_argument("--nodes", type=int, default=20_000, help="of the random graph")
    parser.add_argument("--epochs", type=int, default=100)
    options = parser.parse_args(arguments)
    if options.nodes < 2 or options.epochs < 1:
        parser.error("--nodes must be at least 2, and --epochs at least 1")

    generator = torch.manual_seed(0)
    if options.edges is None:
        edges = generate_edges(options.nodes, generator)
    else:
        try:
            path = Path(os.environ.get("BUILD_WORKING_DIRECTORY", ""), options.edges)
            edges = read_edges(path, options.columns)
        except UnicodeError:
            sys.exit(f"cannot read {options.edges}: it is not UTF-8 text; unpack or convert it")
        except (OSError, ValueError, OverflowError, MemoryError) as error:
            sys.exit(f"cannot read {options.edges}: {error}")
    with skatter.pyg.enable():
        train(build_graph(edges), options.epochs, generator)


if __name__ == "__main__":
    main(sys.argv[1:])
