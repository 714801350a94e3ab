"""A table gives the same rows however it was saved, or an error that names the cause."""

import bz2
import gzip
import random

import pandas as pd
import pytest

from exposim.simulation.errors import InputError
from tests.data.support import read_graph, read_log

PAIRS = {("1", "2"), ("2", "3"), ("3", "1")}
SPELLINGS = {
    "no header": "1,2\n2,3\n3,1\n",
    "no last newline": "1 2\n2 3\n3 1",
    "old Mac": "1\t2\r2\t3\r3\t1\r",
    "Windows with a byte-order mark": "\ufeffSource,Target\r\n1,2\r\n2,3\r\n3,1\r\n",
    "mixed white space": "  1   2\n2\t3 \n\n \n3 \t 1\n",
    "comments anywhere": "# a, b\n1 2\n#note\n2 3\n% more\n3 1\n",
    "header in a comment": "# target, source, weight\n2,1,1\n3,2,1\n1,3,1\n1,2,0\n",
    "header behind a hash": "#target,source\n2,1\n3,2\n1,3\n",
    "semicolons and decimal commas": "1;2;0,5\n2;3;1,5\n3;1;2,5\n",
    "spaces and decimal commas": "1 2 0,5\n2 3 1,5\n3 1 2,5\n",
    "header, spaces and decimal commas": "from to weight\n1 2 0,5\n2 3 1,5\n3 1 2,5\n",
    "tabs and an empty cell": "1\t2\t1\t\n2\t3\t1\t5\n3\t1\t1\t6\n",
    "comments after the pair": "1 2 # first\n2 3\n3 1\n",
    "export details": "Exported,2024-01-05\nRows,3\nsource,target\n1,2\n2,3\n3,1\n",
    "bars": "from|to\n1|2\n2|3\n3|1\n",
    "double colons": "1::2::5\n2::3::4\n3::1::1\n",
    "quotes after spaces": '"FOLLOWER", "Followed" \n"1", "2"\n"2", "3"\n"3", "1"\n',
    "columns turned round": "followee_id,follower_id\n2,1\n3,2\n1,3\n",
    "one name known": "user_id,follower_id,created_at\n2,1,x\n3,2,y\n1,3,z\n",
    "title": "My graph,\n,\nsource,target\n1,2\n,\n2,3\n3,1\n,\n",
    "long title": "Export of the follower graph\nMade on 3 May\n\nsource;target\n1;2\n2;3\n3;1\n",
    "title and no header": "My follower graph\n1,2\n2,3\n3,1\n",
    "Excel's separator line": "sep=;\nsource;target\n1;2\n2;3\n3;1\n",
    "code fence": "```csv\nsource,target\n1,2\n2,3\n3,1\n```\n",
    "trailing separator": "1,2,\n2,3,\n3,1,\n",
    "trailing separator below the header": "source,target\n1,2,\n2,3,\n3,1,\n",
    "pandas' index": ",source,target\n0,1,2\n1,2,3\n2,3,1\n",
    "R's write.csv": '"","from","to"\n"4",1,2\n"5",2,3\n"6",3,1\n',
    "R's write.table": '"from" "to"\n"4" 1 2\n"5" 2 3\n"6" 3 1\n',
    "spaces after commas": "1, 2\n2, 3\n3, 1\n",
    "whole numbers in both spellings": "from,to\n1,2\n2.0,3.0\n3,1\n",
    "NumPy's savetxt": "1.000e+00 2.000e+00\n2.000e+00 3.000e+00\n3.000e+00 1.000e+00\n",
    "a count of followers": "user,friend,followers\n1,2,7\n2,3,0\n3,1,9\n",
    "times that count from 0": "1 2 0\n2 3 2797\n3 1 3304\n",
    "files joined": "source,target\n1,2\nsource,target\n2,3\n3,1\n",
    "RecBole": "source_id:token\ttarget_id:token\n1\t2\n2\t3\n3\t1\n",
    "one column of floats": "1,2.0\n2,3.0\n3,1.0\n",
    "networkx": "1 2 {}\n2 3 {'a': 'b c', 'weight': np.float64(0.5)}\n3 1 {'c': 1}\n3 2 {'weight': -1}\n",
    "networkx with commas": "1,2,{'weight': 1, 'a': 2}\n2,3,{}\n3,1,{}\n",
    "line break in another column": 'source,target,note\n1,2,"a\nb"\n2,3,c\n3,1,d\n',
    "JSON lines": '{"source": 1, "target": 2}\n{"source": 2, "target": 3}\n{"source": 3, "target": 1}\n',
}


@pytest.mark.parametrize("form", SPELLINGS)
def test_every_spelling_gives_the_same_follows(form, write, follows):
    assert follows(write(SPELLINGS[form], "a.jsonl" if "JSON" in form else "a.txt")) == PAIRS


@pytest.mark.parametrize(("name", "pack"), [("a.csv.GZ", gzip.compress), ("a.bz2", bz2.compress)])
def test_compressed_files_are_read(name, pack, write, follows):
    assert follows(write(pack(b"1,2\r\n2,3\r\n3,1\r\n"), name)) == PAIRS


IDS = [
    "007",
    "7",
    "NA",
    "null",
    "1234567890123456789",
    "1234567890123456788",
    "Zoë",
    "Ann Lee",
    "#tag",
    "1e5",
    "o'n",
]


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.parquet", "a.xlsx", "frame", "categorical"])
def test_ids_come_back_as_written(name, tmp_path, follows):
    frame = pd.DataFrame({"follower": IDS, "followed": IDS[1:] + IDS[:1]})
    source = tmp_path / name
    match name:
        case "a.csv" | "a.tsv":
            frame.to_csv(source, index=False, sep="," if name == "a.csv" else "\t")
        case "a.parquet":
            frame.to_parquet(source)
        case "a.xlsx":
            frame.to_excel(source, index=False, startrow=2, startcol=1)
        case _:
            source = frame.astype(pd.CategoricalDtype([*IDS, "unused"])) if name == "categorical" else frame
    assert follows(source) == set(frame.itertuples(index=False, name=None))
    assert list(read_graph(source).follower_ids) == sorted(IDS)


def test_numeric_ids_keep_their_leading_zeros_and_sort_as_text(write):
    ids = ["10", "9", "007", "7", "0", "-0", "+7", "18446744073709551616"]
    for size in range(2, len(ids) + 1):
        graph = read_graph(write("".join(f"{name},9\n" for name in ids[:size])))
        assert list(graph.follower_ids) == sorted(ids[:size])


@pytest.mark.parametrize(("ids", "mark"), [(["Lee, Ann", "Ek, Bo"], "\t"), (["fe80::1", "fe80::2"], ",")])
def test_ids_may_hold_other_separators(ids, mark, write, follows):
    assert follows(write(f"{mark.join(ids)}\n{mark.join(ids[::-1])}\n")) == {tuple(ids), tuple(ids[::-1])}


def test_two_ways_to_store_an_accent_are_one_id(write, follows):
    assert follows(write("from,to\nZoe\u0308,a\na,Zo\u00eb\n")) == {("Zoë", "a"), ("a", "Zoë")}
    assert follows(write("from,to\nZoe\u0308,a\n")) == {("Zoe\u0308", "a")}


def test_ids_that_differ_in_case_stay_apart_and_are_pointed_out(write):
    graph = read_graph(write("from,to\nAnn,bob\nbob,ann\n"))
    assert len(graph.follower_ids) == 3
    assert graph.notes["ids_that_look_alike"] == ["Ann", "ann"]


def test_row_order_does_not_matter(write):
    rng = random.Random(0)
    rows = [f"{rng.randrange(300)} {rng.randrange(300)}\n" for _ in range(3000)]
    first, second = read_graph(write("".join(rows))), read_graph(write("".join(rng.sample(rows, len(rows)))))
    for field in ("follower_ids", "followers", "followed"):
        assert getattr(first, field).tolist() == getattr(second, field).tolist()


LONG = "".join(f"{row} {row + 1}\n" for row in range(3000))


def test_untidy_lines_far_down_are_read(write):
    graph = read_graph(write(LONG + "# late\n\n a \t b \n"))
    assert (len(graph.followers), graph.notes["comment_lines"]) == (3001, 1)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        (gzip.compress(LONG.encode())[:-200], "a.gz", "truncated"),
        (b"1 2\n", "a.gz", "Not a gzipped file"),
        ("Zoë,a\n".encode("cp1252"), "a.csv", "not UTF-8"),
        (b"PAR1 cut short", "a.parquet", "cannot be read as Parquet"),
        (b"1,2\n", "a.xlsx", "cannot be read as a workbook"),
        ("", "a.csv", "no rows"),
        ("source,target\n", "a.csv", "a header but no rows"),
        ("source,target", "a.csv", "a header but no rows"),
        ("# c\n\n1,2\n\n2,3,4\n3,1\n", "a.csv", "line 5: '2,3,4' has 3 fields"),
        ("1,2,3\n4,5\n6,7\n", "a.csv", "line [12]: .* fields"),
        ("1\n4,5\n6,7\n", "a.csv", "line 1"),
        (LONG + "\n7\n", "a.txt", "line 3002: '7' has 1 field"),
        ('from,to,note\n1,2,"a\nb"\n\n,3,c\n', "a.csv", "line 5: the follower is empty"),
        ('from,to\n1,"2\n2,3\n3,1\n', "a.csv", "line 2: .*unclosed quote"),
        ('from,to,note\n1,2,"x\n2,3,y\n3,1,z\n', "a.csv", "line 2: .*unclosed quote"),
        ("from,to\n1,2\n1.23457E+18,2\n", "a.csv", "line 3: .*spoilt in a spreadsheet"),
        ("from,to\n1,2\n1.0E+03,2\n", "a.csv", "line 3: .*spoilt in a spreadsheet"),
        ("from;to\n1;2\n1.002;2\n", "a.csv", "line 3: .*spoilt in a spreadsheet"),
        (",2\n2,3\n3,1\n", "a.csv", "no column is recognised"),
        ("Account,Show boosts\nann,true\nbob,false\n", "a.csv", "only one column of ids"),
        ("1 2 3\n2 3 4\n", "a.adjlist", 'layout = "lists"'),
        ("1 2\n#N/A 2\n", "a.txt", "line 2: .*spoilt in a spreadsheet"),
        ("from,to,weight\n1,2,\n", "a.csv", "line 2: the weight is missing"),
        ("from;to;weight\n1;2;1,234\n", "a.csv", "line 2: the weight '1,234'"),
        ("1 2 1\n2 3 -1\n", "a.txt", r"(?s)columns = \{ weight = 3 \}.*2 \| 3 \| -1"),
        ("1 2 1\n2 3 0\n", "a.txt", r"weight = 3"),
        ("from,to,sentiment\n1,2,1\n2,3,-1\n", "a.csv", r"weight = 3"),
        ("1 0 11 1\n1 0 12 2\n", "a.txt", "the pair is unclear"),
        (
            "".join(f"{row},{row % 7},{row * 3 + 1}\n" for row in range(30)),
            "a.csv",
            "column 1 counts the rows",
        ),
        (b"1 2\n", "a.tar", "Unpack it"),
        ("ann follows bob\nbob follows cy\n", "a.txt", "the pair is unclear"),
        ("0 1 1 0 0\n1 0 0 1 0\n", "a.txt", "the pair is unclear"),
        ("a,b,c\n1,2,3\n", "a.csv", "no column is recognised"),
        ("followed,weight\n1,2\n", "a.csv", "recognised as the follower"),
        ("source,from,to\n1,2,3\n", "a.csv", "columns 1 and 2 could each be the follower"),
        ("who,whom\nann,bob\nbob,cy\ncy,ann\n", "a.csv", "is the first row a header"),
        ("ann\nbob\n", "a.csv", "line 1: found one column"),
        ("1,2\nsource,target\n2,3\n", "a.csv", "line 2 looks like a header"),
        ("1 -> 2\n2 -> 3\n", "a.txt", "the pair is unclear"),
        ("version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 1\n", "a.txt", "Git LFS pointer"),
        ('{"edges": [1, 2]}', "a.txt", "holds JSON"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_a_bad_file_gets_a_message_with_its_name_and_the_cause(content, name, message, write):
    with pytest.raises(InputError, match=message) as error:
        read_graph(write(content, name))
    assert name in str(error.value)


def test_columns_answer_the_questions(write, follows):
    signed = write("1 2 1\n2 3 -1\n")
    assert follows(signed, {"weight": 3}) == {("1", "2")}
    assert follows(signed, {"follower": 2, "followed": 1}) == {("2", "1"), ("3", "2")}
    words = write("who,whom\nann,bob\nbob,cy\ncy,ann\n")
    assert len(follows(words, {"follower": "Who", "followed": "whom"})) == 3
    assert len(follows(words, {"follower": 1, "followed": 2})) == 4


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"folower": 1}, "Did you mean 'follower'"),
        ({"follower": "sorce"}, "Did you mean 'source'"),
        ({"follower": 0}, "from 1 to 2"),
        ({"follower": 1, "followed": "source"}, "two roles"),
    ],
)
def test_wrong_columns_are_explained(columns, message, write):
    with pytest.raises(InputError, match=message):
        read_graph(write("source,target\n1,2\n"), columns)


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_graph(tmp_path / "absent.csv")
    with pytest.raises(InputError, match="cannot be read"):
        read_graph(tmp_path)


def test_frames_of_any_dtype_agree(follows):
    frame = pd.DataFrame([[1, 2.0], [2, 3.0], [3, 1.0]])
    assert follows(frame) == follows(frame.astype("Int64")) == PAIRS
    assert follows(pd.DataFrame({"from": [1, "2", 3], "to": ["2", 3, 1]})) == PAIRS
    with pytest.raises(InputError, match="row 1: the followed is empty"):
        read_graph(pd.DataFrame({"from": [1, 2], "to": [2, None]}))
    with pytest.raises(InputError, match="lost digits"):
        read_graph(pd.DataFrame({"from": [1], "to": [1234567890123456789.0]}))


@pytest.mark.parametrize(
    ("text", "first"),
    [
        ("who,whom\n1,2\n2,3\n3,1\n", 1),
        ("Rater,Ratee\nu1,u2\nu2,u3\nu3,u1\n", 1),
        (",0,1\n0,1,2\n1,2,3\n2,3,1\n", 2),
        ('"V1" "V2"\n"4" 1 2\n"5" 2 3\n"6" 3 1\n', 2),
    ],
)
def test_unknown_names_are_refused_until_columns_are_given(text, first, write, follows):
    with pytest.raises(InputError, match=r"(?s)no column is recognised.*columns = .*first rows"):
        read_graph(write(text))
    found = follows(write(text), {"follower": first, "followed": first + 1})
    assert {(a[-1], b[-1]) for a, b in found} == PAIRS


@pytest.mark.parametrize("first", ["0,1", "0\t1", "3,4", "4,4", "4 3", "user1,user2"])
def test_a_first_row_that_may_be_names_or_counts_is_never_silently_an_edge(first, write):
    mark, prefix = first.strip("user01234"), "user" * ("user" in first)
    rows = [f"{prefix}{a}{mark}{prefix}{b}" for a, b in [(0, 2), (1, 2), (2, 3), (3, 1)]]
    path = write("\n".join([first, *rows]))
    with pytest.raises(InputError, match=r"a header\?|may be counts"):
        read_graph(path)
    assert read_graph(path, {"follower": 1, "followed": 2}).notes["rows"] == 5


def test_only_a_column_of_whole_numbers_loses_its_decimals(write):
    assert list(read_graph(write("from,to\n1,1e+05\n1.0,100000\n")).follower_ids) == ["1", "100000"]
    assert list(read_graph(write("from,to\n1,a\n1.0,a\n1.5,a\n")).follower_ids) == ["1", "1.0", "1.5", "a"]


def test_the_default_names_of_pandas_are_no_edge(write, follows):
    assert follows(write("0,1\nann,bob\nbob,cy\n")) == {("ann", "bob"), ("bob", "cy")}
    ring = {(str(node), str(10 + (node + 1) % 30)) for node in range(10, 40)}
    saved = write(pd.DataFrame(sorted(ring)).to_csv(index=False))
    with pytest.raises(InputError, match='follower = "0", followed = "1"'):
        read_graph(saved)
    assert follows(saved, {"follower": "0", "followed": "1"}) == ring


def test_a_workbook_is_read_past_its_cover_sheet_and_not_with_rounded_ids(tmp_path, follows):
    def save(follower):
        with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
            pd.DataFrame({"Read me": ["x"]}).to_excel(book, sheet_name="cover", index=False)
            pd.DataFrame({"from": [follower], "to": [2]}).to_excel(book, sheet_name="edges", index=False)
        return tmp_path / "a.xlsx"

    assert follows(save(123456789012345)) == {("123456789012345", "2")}
    with pytest.raises(InputError, match="spoilt in a spreadsheet"):
        read_graph(save(1234567890123456789))


@pytest.mark.parametrize("name", ["like_id", "clickId", "label_id", "count_id"])
def test_a_column_of_ids_is_no_amount(name):
    log = read_log(pd.DataFrame({name: [0, 102, 103], "user": list("aab"), "post": list("xyx")}))
    assert log.events.plays.tolist() == [1, 1, 1]


@pytest.mark.parametrize("last", ["7", '"007"', "123456789012345678901234567890"])
def test_json_lines_keep_ids_as_written_whatever_their_types(last, write, follows):
    lines = f'{{"source": "2021-03-01", "target": 5}}\n{{"target": {last}, "source": "2021-03-02"}}\n'
    assert follows(write(lines, "edges.jsonl")) == {("2021-03-01", "5"), ("2021-03-02", last.strip('"'))}
