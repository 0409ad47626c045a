"""`--inputs`: a table as people save it gives the same rows, or a message that names the cause."""

import csv
import io
import math
import re
import tracemalloc

import numpy
import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crossload.commands.user_files import inputs
from crossload.commands.user_files.row_values import RowValues
from crossload.errors import BadInput
from crossload.plugin import Rows, UnsuitableRows
from support import REPOSITORY, light_python

NAMES = ["age", "city", "score"]
COLUMNS = {"age": [31, 45, None], "city": ["Köln", "São Paulo", "007"], "score": [0.5, -1.25, 3]}
CLEAN = "age,city,score\n31,Köln,0.5\n45,São Paulo,-1.25\n,007,3\n"
NUMBERS = [[1.5, 2, -3], [4, 0.25, 6e-3]]


@pytest.fixture
def rows_of(tmp_path):
    def read(content, name="rows.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return Rows(inputs.read_inputs(path, tmp_path))

    return read


def parquet(columns):
    pyarrow.parquet.write_table(pyarrow.table(columns), file := io.BytesIO())
    return file.getvalue()


def npy(array):
    numpy.save(file := io.BytesIO(), array)
    return file.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace("\n", "\r") + "\r\r",
        CLEAN.encode("cp1252"),
        "Customers in March,,\n,,\n" + CLEAN + ",,\n",
        "Customers, as of March\n" + CLEAN,
        'id,Score,"city",AGE,label\n1,0.5,Köln,31,a\n2,-1.25,"São Paulo",45,b\n3,3,007,NA,a\n',
        parquet({name: COLUMNS[name] for name in reversed(NAMES)}),
    ],
    ids=range(12),
)
def test_a_table_gives_the_same_named_columns(rows_of, content):
    found = rows_of(content).columns(NAMES, text=["city"])
    assert list(found.items()) == list(COLUMNS.items())


@pytest.mark.parametrize(
    "content",
    [
        "1.5,2,-3\n4,0.25,6e-3\n",
        "1,5;2;-3\n4;0,25;6e-3\n",
        "1.5e0 2 -3\n4 .25 6e-3\n",
        "a,b,c\n1.5,2,-3\n4,0.25,6e-3\n",
        "Measurements\na,b,c\n1.5,2,-3\n4,0.25,6e-3\n",
        ",0,1,2\n0,1.5,2,-3\n1,4,0.25,6e-3\n",
        npy(numpy.array(NUMBERS)),
        parquet(dict(zip("xyz", numpy.array(NUMBERS).T, strict=True))),
    ],
    ids=range(8),
)
def test_a_model_without_names_takes_the_columns_in_order(rows_of, content):
    assert rows_of(content).array(width=3).tolist() == NUMBERS


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("age,town,score\n1,a,2\n", "it has no column 'city'"),
        ("a,b,c\n1,x,2\n", "it has no column 'age'"),
        ("age,city,score,age\n1,a,2,3\n", "more than one column 'age'"),
        ("1,2\n3,4\n", "it has 2 columns, and the model takes 3"),
        (CLEAN, "its line 2 has text in the column 'city', where a number must be"),
        (parquet(COLUMNS), "its row 1 has text in the column 'city'"),
        ("age\tcity\tscore\n1\t2\t1,250\n", "line 2 has a comma in a number"),
        (npy(numpy.zeros((4, 2))), "its shape is (4, 2); the model takes 3 columns"),
    ],
    ids=range(8),
)
def test_rows_that_do_not_fit_name_the_cause(rows_of, content, words):
    with pytest.raises(UnsuitableRows) as raised:
        rows_of(content).array(NAMES)
    assert words in str(raised.value)


def test_lines_of_text_stay_whole(rows_of):
    texts = ['good, "very" good', "dull; long", "1,5"]
    assert rows_of("\ufeff" + "\r\n".join(texts) + "\r\n\r\n", "texts.txt").lines() == texts
    assert rows_of(parquet({"text": texts})).lines() == texts
    with pytest.raises(UnsuitableRows, match="several columns"):
        rows_of("title,body\nA good film,It was fun\nA bad film,It was not\n").lines()


@pytest.mark.parametrize(
    "content",
    ["text\ngood fun\n{}\n", "text,label\ngood fun,pos\n{},neg\n", "id,review\n1,good fun\n2,{}\n"],
)
def test_a_text_model_gets_the_column_of_texts_without_its_name(rows_of, content):
    long = "very " * 40_000
    assert rows_of(content.format(long)).lines() == ["good fun", long]


def test_a_table_is_the_one_that_pandas_reads(project):
    contents = [
        "genre,year\nAction|Drama,1999\nDrama|Crime,2004\nComedy|Drama,2010\n",
        "genre\nAction|Drama\nDrama|Crime\n",
        "city,size,open\n Bonn ,NA,True\nNA,1.5,False\nn/a,,True\nNone,3,False\n",
        ',zip,"a, b"\n0,007,x\n1,12,"two\nlines"\n',
    ]
    paths = [project.write(f"{at}.csv", content) for at, content in enumerate(contents)]
    columns = {
        "at": pyarrow.array([0, None, 10**15], pyarrow.timestamp("us", "Europe/Berlin")),
        "size": pyarrow.array(["S", None, "L"]).dictionary_encode(),
        "small": pyarrow.array([1.5, None, 2], "float32"),
        "text": [" a", None, "NA"],
    }
    paths.append(project.folder / "4.parquet")
    paths[-1].write_bytes(parquet(columns))
    pairs = [one for path in paths for one in (path, inputs.read_inputs(path, project.folder))]
    script = """
import pathlib, sys, pandas
from crossload.portable.rows import Rows
for path, read in zip(sys.argv[1::2], sys.argv[2::2]):
    found = Rows(pathlib.Path(read)).frame()
    if path.endswith("csv"):
        pandas.testing.assert_frame_equal(found, pandas.read_csv(path))
print(found.dtypes.astype(str).tolist(), found.iloc[2].astype(str).tolist())
"""
    output = project.execute(
        light_python(), "-c", script, *pairs, PYTHONPATH=str(REPOSITORY / "harness")
    )
    assert "['datetime64[us, Europe/Berlin]', 'category', 'float32', 'str']" in output
    assert "['2001-09-09 03:46:40+02:00', 'L', '2.0', 'NA']" in output


def test_a_file_over_the_limit_is_refused_while_it_is_read(rows_of):
    tracemalloc.start()
    try:
        with pytest.raises(BadInput, match="over the limit"):
            rows_of(b"a,b\n" + b"1,2\n" * 3_000_000)
        assert tracemalloc.get_traced_memory()[1] < 200e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "has no rows"),
        ("age,city,score\n", "has no rows"),
        (CLEAN + "1,a\n2,b,3\n", "its line 5 has 2 cells, and not 3"),
        ("sep=,\nTitle\n\n" + CLEAN + "1,a\n", "its line 8 has 2 cells, and not 3"),
        (CLEAN + "76,Total,2.25\n", "its line 5 holds totals"),
        (b"PK\x03\x04", "is a workbook"),
        (parquet(COLUMNS)[:-20], "is damaged"),
        (npy(numpy.array([{}])), "cannot be read"),
        (npy(numpy.zeros(9))[:-8], "cannot be read"),
        ("1\n" * (inputs.MAX_ROWS + 1), "over the limit of 100,000 rows"),
    ],
    ids=range(10),
)
def test_a_bad_file_is_refused_by_name(rows_of, content, words):
    with pytest.raises(BadInput) as raised:
        rows_of(content)
    assert "rows.csv" in str(raised.value)
    assert words in str(raised.value)


def test_any_numbers_come_back_whatever_the_dialect(rows_of):
    numbers = st.floats(allow_nan=False, allow_infinity=False)

    @given(
        st.lists(st.tuples(numbers, numbers, numbers), min_size=1, max_size=4),
        st.sampled_from(",;\t|"),
        st.permutations(range(3)),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        st.booleans(),
    )
    def check(table, separator, order, quoting, has_decimal_comma):
        writer = csv.writer(file := io.StringIO(), delimiter=separator, quoting=quoting)
        mark = "," if has_decimal_comma and separator != "," else "."
        for row in (NAMES, *table):
            writer.writerow([str(row[place]).replace(".", mark) for place in order])
        found = rows_of(file.getvalue()).array(NAMES)
        assert found.tolist() == list(map(list, table))
        assert not any(map(math.isnan, found.ravel()))

    check()


@pytest.mark.parametrize(
    ("content", "said", "shown"),
    [
        ("0.3,Jane Doe\n0.4,Bob\n", "unknown ['Jane Doe', 'Bob']", "unknown ['<1>', '<2>']"),
        ("n,who\n1,NET\\jane\n2,Jane\xa0Doe\n", r"['NET\\jane', 'Jane\xa0Doe']", "['<2>', '<3>']"),
        (
            "n;who\n73512,25;x\n0098765;y\n",
            "[73512.25, 98765] in column 1",
            "[<2>, <3>] in column 1",
        ),
        ("n,who\n1,ZebraTown\n", "Can't find 'zebratown' in 'who'", "Can't find '<2>' in 'who'"),
        ("n,who\n1,Jane Doe\n2,error\n", "an error for Jane Doe", "an error for <2>"),
        (f"n,text\n1,{'long ' * 30}\n", f"cannot read '{'long ' * 20}", "cannot read '<2>"),
    ],
    ids=range(6),
)
def test_a_value_in_a_message_is_replaced_by_its_place(tmp_path, content, said, shown):
    (path := tmp_path / "rows.csv").write_text(content, encoding="utf-8")
    hidden = RowValues(inputs.read_inputs(path, tmp_path)).hide(said)
    assert re.sub(r"<line (\d), column \w+>", r"<\1>", hidden) == shown
