"""The graph attention example."""

import gzip
import re

import pytest
import torch
from calls import assert_same

import skatter
import skatter.pyg
from examples import graph_attention

TRIANGLE = "35 1033\n1033 7\n7 35\n"
ENTRIES = "1033 1033 3\n35 1033 1\n1033 7 1\n7 35 1"
BANNER = "%%MatrixMarket matrix coordinate real general\n"


def losses(capsys, *arguments):
    graph_attention.main(["--epochs", "30", *arguments])
    return [float(loss) for loss in re.findall(r"loss (\S+)", capsys.readouterr().out)]


def test_two_runs_give_the_same_bits_and_the_loss_falls(capsys):
    skatter.pyg.report(reset=True)
    first = losses(capsys, "--nodes", "600")
    assert skatter.pyg.report()["GATConv", "fused"] == 2 * 30
    threads = skatter.get_num_threads()
    skatter.set_num_threads(threads + 3)
    try:
        assert losses(capsys, "--nodes", "600") == first
    finally:
        skatter.set_num_threads(threads)
    assert first[-1] < first[0] / 2


@pytest.mark.parametrize(
    "text",
    [
        TRIANGLE,
        "\ufeff# From To\r\n35\t1033\r\n\r\n1033\t7  # Cited.\r\n7\t35",
        "source,target,weight\n35,1033,0.5\n1033, 7,1\n7,35,2\n",
        '"from";"to"\n"35";"1033"\n"1033";"7"\n"7";"35"\n',
        "node1 node2\n3.500e+01 1.033e+03\n1033.0  7.0\n7 35\n",
        "% sym unweighted\n\n  35 1033 1 \n1033    7 1\n   7   35 1\n",
        "35;1033;0,5\n;;\n1033;7;1,5\n7;35;2\n",
        "35 1033 {}\n1033 7 {}\n7 35 {}\n",
        ",source,target\n0,35,1033\n1,1033,7\n2,7,35\n",
        ",0,1\n0,35,1033\n5,1033,7\n9,7,35\n",
        "\tu\tv\n0\t35\t1033\n1\t1033\t7\n2\t7\t35\n",
        '"","from","to"\n"1",35,1033\n"2",1033,7\n"3",7,35\n',
        "Id,Target,Source\n8,1033,35\n4,7,1033\n6,35,7\n",
        f"%%MatrixMarket matrix coordinate real general\n% Note\n{ENTRIES}",
        f"%%matrixmarket matrix coordinate real general\n{ENTRIES}",
        f"\ufeff%MatrixMarket matrix coordinate double general\r\n{ENTRIES}",
        f"%%MatrixMarket matrix coordinate unsigned-integer general\n{ENTRIES}",
    ],
)
def test_edge_lists_as_people_have_them(tmp_path, text):
    (tmp_path / "edges").write_bytes(text.encode())
    expected = torch.tensor([[35, 1033], [1033, 7], [7, 35]])
    assert_same(graph_attention.read_edges(tmp_path / "edges"), expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRIANGLE + "7\n", "column 2 of line 4 is empty"),
        ("# Note.\n\n" + TRIANGLE + "\n7 x\n", "column 2 of line 7 is 'x'"),
        ("\n" + TRIANGLE + "7 8 9\n", "Expected 2 fields in line 5, saw 3"),
        ("1.5 2\n1 2\n", "column 1 of line 1 is '1.5'"),
        ("35\t1,033\n", "column 2 of line 1 is '1,033'"),
        ('35,"1,033"\n', "column 2 of line 1 is '1,033'"),
        ("40,,7\n", "column 2 of line 1 is empty"),
        ("35,1033\n,7\n", "column 1 of line 2 is empty"),
        ("35,1.05E+06\n", "line 1 is '1.05E"),
        ("1,2\n#N/A,2\n", "line 2 is '#N/A'"),
        ("NaN 2\n1 2\n", "line 1 is 'NaN'"),
        (f"1 {2**63}\n", "line 1 .* fits int64"),
        ("150\n251\n", "line 1 is '150', not two columns"),
        ("35,1033,7\n1033,7,35\n", "two lines of 3 ids.*edge_index"),
        (",0,1,2\n0,35,1033,7\n1,1033,7,35\n", "two lines of 3 ids.*edge_index"),
        ("0,35,1033\n1,1033,7\n2,7,35\n", "column 1 counts the lines.*--columns 2 3"),
        ("# Nothing.\n", "no edges"),
        ("source,target\n", "no edges"),
        (BANNER + "2 3 1\n1 1 1\n", r"shape \(2, 3\), but a graph's is square"),
        (BANNER + "2 2 2\n1 1 1\n", "Truncated"),
        (BANNER + "2 2 0\n", "no edges"),
    ],
)
def test_a_bad_edge_list_is_named(tmp_path, text, message):
    (tmp_path / "edges").write_text(text)
    with pytest.raises(SystemExit, match=message):
        graph_attention.main([str(tmp_path / "edges")])


def test_columns_settle_what_is_ambiguous(tmp_path, capsys):
    path = tmp_path / "edges"
    path.write_text("0,35,1033\n1,1033,7\n2,7,35\n")
    graph_attention.main([str(path), "--columns", "2", "3", "--epochs", "1"])
    assert capsys.readouterr().out.startswith("3 nodes and 9 edges")
    with pytest.raises(SystemExit, match="it has 3 columns"):
        graph_attention.main([str(path), "--columns", "0", "1"])


def test_it_says_which_of_many_columns_it_took(tmp_path, capsys):
    (tmp_path / "edges").write_text("u,v,time\n35,1033,5\n1033,7,6\n7,35,9\n")
    graph_attention.read_edges(tmp_path / "edges")
    assert "columns 1 and 2" in capsys.readouterr().err


def test_a_file_that_is_not_text(tmp_path):
    (tmp_path / "edges").write_bytes(gzip.compress(TRIANGLE.encode()))
    with pytest.raises(SystemExit, match="not UTF-8 text; unpack"):
        graph_attention.main([str(tmp_path / "edges")])


def test_it_trains_on_a_file(tmp_path, capsys):
    edges = graph_attention.generate_edges(300, torch.Generator().manual_seed(1)) * 1000 + 7
    (tmp_path / "edges").write_text("".join(f"{a}\t{b}\n" for a, b in edges.tolist()))
    shown = losses(capsys, str(tmp_path / "edges"))
    assert shown[-1] < shown[0] / 2
