"""Candidate lists and interaction logs."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from exposim.simulation.data.files import Input
from exposim.simulation.data.lists import read_lists
from exposim.simulation.errors import InputError
from tests.data.support import read_log


def entries(lists, field="scores"):
    consumers = np.repeat(lists.consumer_ids, np.diff(lists.offsets))
    pairs = zip(consumers, lists.producer_ids[lists.producers], strict=True)
    return dict(zip(pairs, getattr(lists, field), strict=True))


def pairs(log):
    return {
        a + b for a, b in zip(log.follower_ids[log.followers], log.followed_ids[log.followed], strict=True)
    }


@pytest.mark.parametrize("form", ["frame", "a.csv", "a.parquet"])
def test_lists_hold_each_pair_with_its_exact_score(form, tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"consumer": rng.integers(30, size=400), "producer": rng.integers(50, size=400)})
    frame = frame.drop_duplicates().assign(
        score=lambda f: rng.normal(size=len(f)) * 10.0 ** rng.integers(-99, 99, len(f))
    )
    source = frame if form == "frame" else tmp_path / form
    if form != "frame":
        (frame.to_csv if form == "a.csv" else frame.to_parquet)(source, index=False)
    lists = read_lists(source)
    assert entries(lists) == {(str(c), str(p)): s for c, p, s in frame.itertuples(index=False)}
    own = frame.iloc[lists.rows, lists.table.places["producer"]]
    assert own.astype(str).tolist() == lists.producer_ids[lists.producers].tolist()


def test_a_workbook_keeps_the_digits_of_its_scores(tmp_path):
    scores = [0.12345678901, 0.12345678902]
    pd.DataFrame({"User": 1, "Item": ["007", "7"], "Score": scores}).to_excel(
        tmp_path / "a.xlsx", index=False
    )
    assert entries(read_lists(tmp_path / "a.xlsx")) == {("1", "007"): scores[0], ("1", "7"): scores[1]}


def test_relevance_is_the_truth_beside_a_score_and_else_the_score(write):
    both = read_lists(write("query,doc,relevance,score\nq,d,1,0.5\n"))
    alone = read_lists(write("query,doc,relevance\nq,d,0.25\n"))
    assert (both.scores[0], both.relevance[0], alone.scores[0], alone.relevance) == (0.5, 1, 0.25, None)


def test_exact_repeats_are_merged_and_groups_read(write):
    lists = read_lists(write("a;x;0,5;new\na;x;0,5;new\na;y;-1,25;old\n"), {"score": 3, "group": 4})
    assert entries(lists) == {("a", "x"): 0.5, ("a", "y"): -1.25}
    assert (lists.notes["duplicates"], list(lists.groups.names[lists.groups.codes])) == (1, ["new", "old"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,item,score\na,x,1\n\na,y,\n", "line 4: the score is missing"),
        ("user,item,score\na,x,1\na,y,NaN\n", "line 3: the score 'NaN' is not a finite"),
        ("a,x,1\na,y,1e999\n", "line 2: the score '1e999' is not a finite"),
        ("a,x,1\nb,y,1\na,x,2\n", "line 3: consumer 'a' and producer 'x' are listed twice.*on line 1"),
        ("user,item,score,group\na,x,1,f\nb,x,1,m\n", "line 3: 'x' has the group 'm'"),
        ("user,item,rank\na,x,1\n", "recognised as the score"),
        ("user,movie_year,title,score\na,1975,x,1\n", "recognised as the producer"),
        ("user,item,ctr,label\na,x,0.4,1\n", "recognised as the score"),
        ("%%MatrixMarket matrix coordinate real general\n3 3 1\n1 1 0.5\n", "Matrix Market"),
        ("a,x,1\na,y,2\na,z,3\n", "like a rank"),
        ("a,x,1,0.5\na,y,2,0.1\n", "recognised as the score"),
    ],
)
def test_bad_lists_are_refused(text, message, write):
    with pytest.raises(InputError, match=message):
        read_lists(write(text))


def test_a_trec_run_takes_its_truth_from_qrels(write):
    run = write(
        "q1 Q0 d2 2 1.5 mine\nq1\tQ0\td1\t1\t  2.5\tmine\nq2 Q0 d1 1 -3 mine\nq2 Q0 d3 2 -4 mine\n", "run"
    )
    lists = read_lists(run, qrels=Input(write("q1 0 d1 2\nq1 0 d2 1\nq2 0 d3 -1\nq2 0 d9 1\nq9 0 d1 1\n")))
    assert entries(lists) == {("q1", "d1"): 2.5, ("q1", "d2"): 1.5, ("q2", "d1"): -3, ("q2", "d3"): -4}
    assert list(entries(lists, "relevance").values()) == [1, 0.5, 0, 0]
    assert entries(read_lists(run, {"score": 4}))[("q2", "d3")] == 2
    assert lists.notes["qrels"]["unjudged"] == 1
    with pytest.raises(InputError, match="none of its ids"):
        read_lists(run, qrels=Input(write("1 0 d1 1\n")))


@pytest.mark.parametrize(
    "text",
    [
        "1\t01\t3\t881250949\n1\t2\t5\t881250950\n2\t2\t0\t881250951\n",
        "1::01::3::881250949\n1::2::5::881250950\n2::2::0::881250951\n",
        "userId,movieId,rating,timestamp\n1,01,3.5,881250949\n1,2,5,881250950\n2,2,0.5,881250951\n",
        "item_id:token\tuser_id:token\trating:float\n01\t1\t3\n2\t1\t5\n2\t2\t1\n2\t2\t2\n",
        "User ID;Song;Clicked\n1;01;TRUE\n1;2;TRUE\n2;2;TRUE\n2;01;FALSE\n",
        "1,01,2024-01-05 10:00\n1,2,2024-01-06 11:00\n2,2,2024-01-07 12:00\n",
        "1,01\n1,2\n2,2\n",
        '"","user","item"\n"1",1,01\n"2",1,2\n"3",2,2\n',
    ],
)
def test_each_form_of_log_gives_the_same_pairs(text, write):
    assert pairs(read_log(write(text))) == {"101", "12", "22"}


def test_a_low_score_drops_the_pair_and_keeps_both_its_ends(write):
    log = read_log(write("a x 5\nb y 2\n"), min_score=4)
    assert (pairs(log), len(log.follower_ids), len(log.followed_ids)) == ({"ax"}, 2, 2)
    assert log.notes["under_min_score"] == 1


@pytest.mark.parametrize("text", ["a x 1\nb y -1\n", "user,item,rating\na,x,1\nb,y,0\n"])
def test_scores_that_may_be_dislikes_need_a_threshold(text, write):
    with pytest.raises(InputError, match="min_score"):
        read_log(write(text))
    assert pairs(read_log(write(text), min_score=1)) == {"ax"}


def test_filters_leave_the_core(write):
    log = read_log(write("user,item\na,x\na,y\nb,x\nb,y\nc,y\nc,z\nd,z\n"), core=(2, 2))
    assert pairs(log) == {"ax", "ay", "bx", "by"}
    assert log.notes["filtered_out"] == {"consumers": 2, "producers": 1, "pairs": 3}


def test_items_are_mapped_to_their_producers(write):
    log = write("user,item\na,1\na,2\nb,3\n", "log.csv")
    assert pairs(read_log(log, items=write("artist,track\nP,1\nP,2\nQ,3\n"))) == {"aP", "bQ"}
    with pytest.raises(InputError, match="no producer for 1 of the log's items, such as '3'"):
        read_log(log, items=write("item,artist\n1,P\n2,P\n"))


def test_a_square_matrix_is_still_consumers_by_items():
    assert pairs(read_log(sparse.csr_array([[1, 0], [2, 3]]))) == {"00", "10", "11"}


def test_the_size_line_of_a_matrix_market_log_is_no_interaction(write):
    log = read_log(write("%%MatrixMarket matrix coordinate real general\n3 3 2\n1 1 5\n2 1 3\n"))
    assert (pairs(log), len(log.follower_ids)) == ({"11", "21"}, 3)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("A1ZCPG3D3HGRSS,000138870X,5.0,1387670400\n", "2014.csv"),
        ("000138870X,A1ZCPG3D3HGRSS,5.0,1387670400\n", "2018.csv"),
        (
            '{"asin": "000138870X", "reviewerID": "A1ZCPG3D3HGRSS", "helpful": [2, 3], "overall": 5.0}\n',
            "a.json",
        ),
    ],
)
def test_amazons_reviewers_are_the_consumers_in_each_release(text, name, write):
    assert pairs(read_log(write(text, name))) == {"A1ZCPG3D3HGRSS000138870X"}


def test_a_column_that_only_sounds_like_a_role_can_be_ignored(write):
    table = write("user,gender,item,score,label\na,f,x,0.5,Jaws\nb,m,x,0.25,Jaws\n")
    with pytest.raises(InputError, match="relevance = 0"):
        read_lists(table)
    with pytest.raises(InputError, match="group = 0"):
        read_lists(table, {"relevance": 0})
    assert entries(read_lists(table, {"relevance": 0, "group": 0})) == {("a", "x"): 0.5, ("b", "x"): 0.25}
