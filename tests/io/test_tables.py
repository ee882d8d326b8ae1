"""Edge lists, matrices and node tables, in text files and workbooks."""

import re
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest

from bergm_jax.errors import InputError
from bergm_jax.io import read_network, read_networks

CYCLE = [("Ann", "Bo"), ("Bo", "Zoë"), ("Zoë", "Ann")]
EDGES = "source,target\nAnn,Bo\nBo,Zoë\nZoë,Ann\n"
MATRIX = ",Ann,Bo,Zoë\nAnn,0,1,0\nBo,0,0,1\nZoë,1,0,0\n"
NODES = "id,height,smokes\nZoë,1.5,TRUE\nAnn,1.75,FALSE\nBo,2,FALSE\nDi,1.25,TRUE\n"
SAVINGS = {
    "plain": lambda text: text,
    "semicolons": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces after commas": lambda text: text.replace(",", ", "),
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "utf-16": lambda text: text.encode("utf-16"),
    "windows-1252": lambda text: text.encode("cp1252"),
    "decomposed accent": lambda text: text.replace("ë", "e\u0308", 1),
    "title": lambda text: "Class 3b\n\n" + text,
    "comment": lambda text: "# ties, in May; by Di\n" + text,
    "empty rows": lambda text: text.replace("\n", "\n\n") + ",,\n",
    "trailing separator": lambda text: text.replace("\n", ",\n"),
}


def pairs(network):
    return sorted(network.to_edges().itertuples(index=False, name=None))


@pytest.mark.parametrize("saving", SAVINGS)
@pytest.mark.parametrize("ties", [EDGES, MATRIX], ids=["edges", "matrix"])
def test_the_way_of_saving_does_not_change_the_network(write, ties, saving):
    network = read_network(write(SAVINGS[saving](ties)), write(SAVINGS[saving](NODES), "n.csv"), directed=True)
    assert pairs(network) == CYCLE
    assert network.nodes.to_dict("list") == {"height": [1.5, 1.75, 2, 1.25], "smokes": [True, False, False, True]}


@pytest.mark.parametrize(
    "text",
    [
        "Ann Bo\nBo  Zoë\nZoë Ann\n",
        "TO,kind,From\nBo,x,Ann\nZoë,x,Bo\nAnn,y,Zoë\n",
        '"","who","whom"\n"1","Ann","Bo"\n"2","Bo","Zoë"\n"3","Zoë","Ann"\n',
        '"from" "to"\n"1" "Ann" "Bo"\n"2" "Bo" "Zoë"\n"3" "Zoë" "Ann"\n',
        ",0,1\n0,Ann,Bo\n1,Bo,Zoë\n2,Zoë,Ann\n",
        "Person 1,Person 2\nAnn,Bo\nBo,Zoë\nZoë,Ann\n",
        "who,whom,n\nAnn,Bo,1\nBo,Zoë,1\nZoë,Ann,1\n",
        "Exported by,Di\nsource,target\nAnn,Bo\nBo,Zoë\nZoë,Ann\n",
        "Ann,Bo,Zoë\n0,1,0\n0,0,1\n1,0,0\n",
        "Ann,0,1,0\nBo,0,0,1\nZoë,1,0,0\n",
        "name,Zoë,Bo,Ann\nAnn,0,1,0\nBo,1,0,0\nZoë,0,0,1\n",
        "    Ann Bo Zoë\nAnn 0 1 0\nBo 0 0 1\nZoë 1 0 0\n",
        ",Ann,Bo,Zoë\nAnn,,1,\nBo,,,1\nZoë,1,,\n",
        ",Ann,Bo,Zoë\nAnn,-,1,0\nBo,0,-,1\nZoë,1,0,-\n",
        ",ANN,BO,ZOË\nAnn,FALSE,TRUE,FALSE\nBo,FALSE,FALSE,TRUE\nZoë,TRUE,FALSE,FALSE\n",
    ],
)
def test_usual_layouts_give_the_same_ties(write, text):
    assert pairs(read_network(write(text), directed=True)) == CYCLE


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("from,to\n007,7\n", [("007", "7")]),
        ("from,to\n1,2.0\n2,3.0\n", [(1, 2), (2, 3)]),
        ("#a,#b\n#b,#c\n", [("#a", "#b"), ("#b", "#c")]),
        ('from;to\n"Li, A";"Wu, B"\n"Wu, B";"Xi, C"\n', [("Li, A", "Wu, B"), ("Wu, B", "Xi, C")]),
        ("1 2 1\n2 3 1\n3 1 1\n", [(1, 2), (2, 3), (3, 1)]),
        ("0 1 0\n0 0 1\n1 0 0\n", [(1, 2), (2, 3), (3, 1)]),
        (",1E+00,2\n1,0E+00,1\n2,0,0\n", [(1, 2)]),
        (",X1,X2\n1,0,1\n2,0,0\n", [(1, 2)]),
    ],
)
def test_ids_stay_as_typed(write, text, expected):
    assert pairs(read_network(write(text), directed=True)) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        ("Ann\nBo\n", "two columns"),
        ("who,whom\nAnn,Bo\n", "header=True or header=False"),
        (EDGES + "\nAnn,Ann\n", r"ties.csv: .*row 6 \(Ann, Ann\)"),
        (EDGES + "Di,\n", "lacks a node id in row 5"),
        (EDGES + "ann,Zoë\n", "'Ann' and 'ann' look like one node"),
        ("from,to\n1e+05,1\n2,100000\n", "look like one node"),
        (EDGES + "Bo,NA\n", "missing value"),
        (EDGES + '"Di,Bo\nBo,Ann\n', "quotes"),
        ("from,to,weight\na,b,two\n", "'two' in row 2"),
        ("network,from,to\n1,a,b\n2,a,c\n", "read_networks"),
        (MATRIX.replace("Bo,0,0,1", "Bo,0,0,x"), "'x' in row 3"),
        (MATRIX + "Total,1,1,1\n", "sums up"),
    ],
)
def test_ambiguous_table_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write(text), directed=True)


def test_header_and_layout_settle_what_the_cells_do_not(write):
    path = write("a,b\nc,d\n")
    assert [read_network(path, directed=True, header=header).n_ties for header in (True, False)] == [1, 2]
    assert read_network(path, ["c", "d"], directed=True).n_ties == 1
    assert read_network(write("who,x,y\nAnn,2,3\nBo,4,5\n"), layout="matrix", weights=3).n_ties == 3


def test_direction_is_asked_for_unless_the_file_says(write):
    with pytest.raises(InputError, match="directed=True or directed=False"):
        read_network(write(EDGES))
    assert read_network(write(MATRIX)).directed
    assert not read_network(write("Source,Target,Type\na,b,Undirected\n")).directed
    assert read_network(write("Source,Target,Type\na,b,Undirected\nb,c,Directed\n")).n_ties == 3


def test_blank_triangle_mirrors_the_other(write):
    network = read_network(write(",a,b,c\na,0\nb,1,0\nc,0,1,0\n"))
    assert (network.directed, pairs(network), len(network.missing)) == (False, [("a", "b"), ("b", "c")], 0)


@pytest.mark.parametrize("cell", ["NA", ""])
def test_na_or_a_blank_among_zeros_is_unobserved(write, cell):
    assert read_network(write(MATRIX.replace("Ann,0,1,0", f"Ann,0,1,{cell}"))).missing.tolist() == [[0, 2]]


@pytest.mark.parametrize("corner", ["", "name"])
def test_incidence_matrix_is_bipartite(write, corner):
    network = read_network(write(f"{corner},ball,fair\nAnn,1,0\nBo,1,1\n"))
    assert (network.first_mode, pairs(network)) == (2, [("Ann", "ball"), ("Bo", "ball"), ("Bo", "fair")])


def test_bare_matrix_takes_its_nodes_by_number_or_else_by_position(write):
    path = write("0 1 0\n0 0 0\n0 0 0\n")
    assert pairs(read_network(path, write("id\n3\n2\n1\n", "n.csv"), directed=True)) == [(1, 2)]
    assert pairs(read_network(path, write("name\nc c\nb\na\n", "n.csv"), directed=True)) == [("c c", "b")]


@pytest.mark.parametrize("text", ["age,ID\n5,Bo\n6,Ann\n7,Zoë\n", '"","name","age"\n1,Bo,5\n2,Ann,6\n3,Zoë,7\n'])
def test_ids_need_not_be_the_first_column_of_a_node_table(write, text):
    nodes = read_network(write(EDGES), write(text, "n.csv"), directed=True).nodes
    assert nodes["age"].to_dict() == {"Bo": 5, "Ann": 6, "Zoë": 7}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (NODES + "Total,6.5,\n", "Row 6 .* sums up"),
        (NODES.replace("smokes\n", "smokes\n-,m,\n"), "Row 2 .* has words"),
        (NODES + "Bo,1,TRUE\n", r"Bo \(row 4\), Bo \(row 6\)"),
        ("Ann,1\nBo,2\nZoë,3\n", "column names"),
        (NODES.replace("Ann", "Anne"), "Did you mean 'Anne'"),
    ],
)
def test_faulty_node_table_is_refused_with_its_cause(write, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write(EDGES), write(text, "n.csv"), directed=True)


def test_levels_that_differ_only_in_case_raise_a_warning(write):
    with pytest.warns(UserWarning, match="'red' and 'Red'"):
        read_network(write(EDGES), write("id,team\nAnn,red\nBo,Red\nZoë,red\n", "n.csv"), directed=True)


def test_relations_come_from_files_and_networks(write):
    sources = {
        "km": write("from;to;km\nAnn;Bo;2,5\n", "km.csv"),
        "matrix": write(MATRIX, "m.csv"),
        "network": read_network([("Ann", "Bo")], directed=False),
    }
    relations = read_network(write(EDGES), directed=True, relations=sources).relations
    assert {name: matrix.sum() for name, matrix in relations.items()} == {"km": 2.5, "matrix": 3, "network": 2}


def test_bare_matrix_of_distances_is_not_taken_for_a_labelled_one(write):
    distances = write("0,1,2,3\n1,0,4,5\n2,4,0,6\n3,5,6,0\n", "km.csv")
    network = read_network([(1, 2)], [4, 3, 2, 1], directed=False, relations={"km": distances})
    assert network.relations["km"].toarray()[0].tolist() == [0, 6, 5, 3]


def test_workbook_gives_its_ties_and_nodes_and_passes_over_notes(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "class.xlsx") as book:
        pd.DataFrame({"Notes": ["by", "on"], "": ["Di", "May"]}).to_excel(book, sheet_name="Notes", index=False)
        ties = pd.DataFrame({"from": ["007", 7], "to": [7, 8]})
        ties.to_excel(book, sheet_name="Sheet2", index=False, startrow=2, startcol=1)
        nodes = pd.DataFrame({"id": [8, 7, "007", 9], "spy": [False, False, True, False], "age": [1, None, 3, 4]})
        nodes.to_excel(book, sheet_name="Nodes", index=False)
    network = read_network(path, directed=True)
    assert pairs(network) == [("007", "7"), ("7", "8")]
    assert network.nodes["spy"].tolist() == [False, False, True, False]
    assert network.nodes["age"].isna().tolist() == [False, True, False, False]
    assert read_network(path, path, directed=True) == network


def test_first_of_several_sheets_is_read_with_a_warning(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "class.xlsx") as book:
        pd.DataFrame(1 - np.eye(3), list("abc"), list("abc")).to_excel(book, sheet_name="work")
        pd.DataFrame(np.zeros((3, 3)), list("abc"), list("abc")).to_excel(book, sheet_name="kin")
    with pytest.warns(UserWarning, match="read 'work' and not 'kin'"):
        assert read_network(path).n_ties == 3
    assert read_network(path, sheet="kin", directed=False).n_ties == 0
    with pytest.raises(InputError, match="Did you mean 'kin'"):
        read_network(path, sheet="Kin ")


def test_wrong_path_gets_the_nearest_file(write):
    with pytest.raises(InputError, match=r"Did you mean 'ties\.csv'"):
        read_network(write(EDGES).with_name("tie.csv"))


def test_network_column_splits_tables_and_keeps_networks_without_ties(write, tmp_path):
    edges = write("network,source,target\nb,1,2\nb,2,3\n", "edges.csv")
    nodes = write("network,node,age\na,1,5\na,2,6\nb,1,7\nb,2,8\nb,3,9\n", "nodes.csv")
    networks = read_networks(edges, nodes, directed=False)
    assert [(name, net.n_nodes, net.n_ties) for name, net in networks.items()] == [("a", 2, 0), ("b", 3, 2)]
    assert networks["b"].nodes["age"].tolist() == [7, 8, 9]
    assert read_networks(tmp_path, directed=False) == networks
    assert read_networks(pd.read_csv(edges), pd.read_csv(nodes), directed=False) == networks
    assert read_networks(edges, write("id\n1\n2\n3\n4\n", "all.csv"), directed=False)["b"].n_nodes == 4
    with pytest.raises(InputError, match=r"Network b: .*row 2 \(1, 1\)"):
        read_networks(write("network,source,target\nb,1,1\n"), nodes, directed=False)


def test_folder_gives_a_network_for_each_file(write, tmp_path):
    for text, name in (
        (MATRIX, "wave10.csv"),
        (EDGES, "wave2_edges.csv"),
        (NODES, "wave2_nodes.csv"),
        ("", "README.txt"),
    ):
        write(text, name)
    networks = read_networks(tmp_path, directed=True)
    assert [(name, network.n_nodes) for name, network in networks.items()] == [("wave2", 4), ("wave10", 3)]


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["TRUE", "false"], "b", [True, False]),
        (["1", " 2"], "i", [1, 2]),
        (["0.1", "1e6"], "f", [0.1, 1e6]),
        (["1", ""], "f", [1, None]),
        (["TRUE", "NA"], "b", [True, None]),
        (["x", ""], "O", ["x", None]),
        (["007", "7"], "O", ["007", "7"]),
        (["", ""], "f", [None, None]),
    ],
)
def test_attribute_columns_of_a_file_take_the_type_of_their_cells(write, cells, kind, values):
    column = read_network([("a", "b")], write("id,x\na,{}\nb,{}\n".format(*cells)), directed=False).nodes["x"]
    assert column.dtype.kind == kind
    assert [None if pd.isna(value) else value for value in column] == values


def test_names_of_networks_stay_as_typed(write):
    nodes = write("network,id\n1.1,a\n1.1,b\n1.10,a\n1.10,b\n", "nodes.csv")
    assert list(read_networks(write("network,from,to\n1.10,a,b\n"), nodes, directed=True)) == ["1.1", "1.10"]


@pytest.mark.parametrize(
    ("read", "ties", "nodes"),
    [
        (read_network, "from;to\na;b\n", "id;pay\na;900\nb;45.000\n"),
        (read_network, "from;to;weight\na;b;900\nb;a;45.000\n", "id\na\nb\n"),
        (read_network, ";a;b\na;0;900\nb;45.000;0\n", "id\na\nb\n"),
        (read_networks, "network;from;to;n\nx;a;b;0,5\nx;b;a;45.000\n", "id\na\nb\n"),
    ],
)
def test_point_that_may_group_thousands_among_semicolons_is_refused(write, read, ties, nodes):
    with pytest.raises(InputError, match=r"'45.000' in row 3, which is ambiguous.* 45000 or 45\."):
        read(write(ties), write(nodes, "n.csv"), directed=True, weights=1)


@pytest.mark.parametrize(("separator", "other"), [(",", 900), (";", 0.125), (";", 1.5)])
def test_point_is_decimal_where_the_file_or_the_column_shows_it(write, separator, other):
    ties = write("from,to,note,code\n1.001,1.002,x,2.000\n".replace(",", separator))
    nodes = write(f"id,pay\n1.001,45.000\n1.002,{other}\n".replace(",", separator), "n.csv")
    assert read_network(ties, nodes, directed=True).nodes["pay"].to_dict() == {"1.001": 45, "1.002": other}


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(list(row))
    book.save(path)
    return path


@pytest.mark.filterwarnings("error")
def test_hidden_sheet_is_read_only_when_it_is_named(tmp_path):
    path = workbook(tmp_path / "w.xlsx", ["old"], old=[("from", "to"), "ab"], new=[("from", "to"), "bc"])
    assert pairs(read_network(path, directed=True)) == [("b", "c")]
    assert pairs(read_network(path, directed=True, sheet="old")) == [("a", "b")]


def test_formula_without_a_value_is_refused_in_the_sheets_that_are_read(tmp_path):
    ties, valued = [("from", "to"), "ab"], [("from", "to", "weight"), ("a", "b", "=1+2")]
    path = workbook(tmp_path / "w.xlsx", plain=ties, valued=valued)
    assert read_network(path, directed=True, sheet="plain").n_ties == 1
    with pytest.raises(InputError, match="no value for the formula in valued!C2"):
        read_network(path, directed=True, sheet="valued", weights=2)
    with pytest.raises(InputError, match="nodes!B3"):
        read_network(workbook(path, ties=ties, nodes=[("id", "age"), ("a", 1), ("b", "=B2")]), directed=True)


@pytest.mark.parametrize(("cell", "ties"), [("><f>1+2</f><v>3</v>", 1), (' t="str"><f>""</f><v></v>', 0)])
def test_formula_is_read_by_its_stored_value_even_if_that_is_empty(tmp_path, cell, ties):
    draft = workbook(tmp_path / "draft.xlsx", ties=[("from", "to", "weight"), ("a", "b", "=1+2")])
    with zipfile.ZipFile(draft) as old, zipfile.ZipFile(path := tmp_path / "w.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, re.sub(r"><f>.*?(?=</c>)", cell, old.read(name).decode()))
    network = read_network(path, directed=True, weights=2)
    assert (network.n_ties, len(network.missing)) == (ties, 1 - ties)


def test_relation_is_read_from_the_sheet_of_its_name(tmp_path):
    path = workbook(tmp_path / "w.xlsx", work=[("from", "to"), "ab", "bc"], Kin=[("from", "to"), "ca"])
    network = read_network(path, directed=True, sheet="work", relations={"kin": path})
    assert np.argwhere(network.relations["kin"].toarray()).tolist() == [[2, 0]]
    with pytest.raises(InputError, match="no relation named 'family'"):
        read_network(path, directed=True, sheet="work", relations={"family": path})
