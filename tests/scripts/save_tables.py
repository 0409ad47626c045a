"""Save pandas objects, or show them with no crossload: save_tables.py save|show FOLDER OUT"""

import datetime
import json
import pickle
import sys
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

DAYS = pd.date_range("2021-03-26", periods=4)
ZONED = DAYS.tz_localize("Europe/Oslo")
MIXED = {
    "count": [3, 1, 4, 1],
    "size": np.array([1.5, np.nan, 2.5, 4], "float32"),
    "word": ["a", None, "ç", "d"],
    "is_new": [True, False, True, True],
}


def with_attrs():
    frame = pd.DataFrame(MIXED)
    frame.attrs["source"] = "survey"
    return frame


TABLES = {
    "plain.pkl": lambda: pd.DataFrame(MIXED),
    "filtered.pkl": lambda: pd.DataFrame(MIXED).iloc[[0, 2, 3]],
    "compressed.joblib": lambda: pd.DataFrame(MIXED, index=[0.5, 1.5, 2.5, 4.0]),
    "series.pkl": lambda: pd.Series([0.5, -0.25], index=[11, 42], name="offset"),
    "words.pkl": lambda: pd.Series(["x", "y"], index=pd.Index(["a", "b"], name="key")),
    "empty.pkl": pd.DataFrame,
    "attrs.pkl": with_attrs,
    "repeated.pkl": lambda: pd.DataFrame([[1, 2.5, 3]], columns=[7, 7, 8]),
    "grouped.pkl": lambda: pd.DataFrame(MIXED).groupby(["count", "is_new"]).agg({"size": ["max"]}),
    "categories.pkl": lambda: pd.DataFrame(
        {
            "words": pd.Categorical(["b", "a", None], ["b", "a", "c"], ordered=True),
            "numbers": pd.Categorical([10, 20, 10]),
            "bins": pd.cut([1, 5, 9], [0, 4, 10]),
        },
        index=pd.CategoricalIndex(["x", "y", "x"]),
    ),
    "nullable.pkl": lambda: pd.DataFrame(
        {
            "integer": pd.array([1, None], "Int64"),
            "truth": pd.array([True, None], "boolean"),
            "text": pd.array(["a", None], "string"),
        }
    ),
    "sparse.pkl": lambda: pd.DataFrame({"rare": pd.arrays.SparseArray([0, 0, 3])}),
    "days.pkl": lambda: pd.DataFrame({"day": DAYS, "wait": DAYS - DAYS[0]}, index=DAYS),
    "zoned.pkl": lambda: pd.DataFrame({"oslo": ZONED, "utc": ZONED.tz_convert("UTC")}, index=ZONED),
    "offset_zone.pkl": lambda: pd.Series(pd.to_datetime(["2021-01-01 10:00+05:30"])),
    "waits.pkl": lambda: pd.Series(range(3), pd.timedelta_range("1h", periods=3, freq="90min")),
    "month_ends.pkl": lambda: pd.Series(
        range(3), pd.date_range("2020-01-01", periods=3, freq=pd.offsets.MonthEnd())
    ),
    "weeks.pkl": lambda: pd.Series(range(3), pd.date_range("2020-01-01", periods=3, freq="W-MON")),
    "workdays.pkl": lambda: pd.Series(range(3), pd.bdate_range("2020-01-01", periods=3)),
    "periods.pkl": lambda: pd.DataFrame({"month": DAYS.to_period("M")}, DAYS.to_period("Q")),
    "intervals.pkl": lambda: pd.Series([1, 2], pd.interval_range(0, 2)),
    "index.pkl": lambda: pd.Index([5, 3, 8], dtype="uint64"),
    "scalars.pkl": lambda: {
        "moment": ZONED[3],
        "naive": pd.Timestamp("2020-02-29 10:11:12.123456789"),
        "length": pd.Timedelta("36h"),
        "month": pd.Period("2020-02", "M"),
        "span": pd.Interval(1, 2),
        "step": pd.DateOffset(months=2),
        "gaps": [pd.NaT, pd.NA],
        "date": datetime.date(2020, 2, 29),
    },
}


def shown(value):
    if isinstance(value, dict):
        return {name: str(item).split(", freq")[0] for name, item in value.items()}
    if isinstance(value, pd.Index):
        step = getattr(value, "freq", None)
        return [str(list(value.names)), list(map(str, value)), step and str(value[-1] + step)]
    repr(value), value.copy().head(2)
    frame = value.to_frame() if isinstance(value, pd.Series) else value
    columns = [frame.iloc[:, n] for n in range(frame.shape[1])]
    data = [[column.dtype.kind, list(map(str, column))] for column in columns]
    return [shown(frame.index), shown(frame.columns), data, value.attrs]


if __name__ == "__main__":
    folder, found = Path(sys.argv[2]), {}
    if sys.argv[1] == "save":
        folder.mkdir(parents=True, exist_ok=True)
        for name, build in TABLES.items():
            if name.endswith(".joblib"):
                joblib.dump(build(), folder / name, compress=3)
            else:
                (folder / name).write_bytes(pickle.dumps(build()))
    for path in sorted({*folder.iterdir()} - {*folder.glob("*.crossload")}):
        with warnings.catch_warnings(), path.open("rb") as file:
            warnings.simplefilter("error" if sys.argv[1] == "show" else "ignore")
            try:
                found[path.name] = shown((pickle if path.suffix == ".pkl" else joblib).load(file))
            except Exception as error:
                found[path.name] = f"{type(error).__name__}: {error}"
    Path(sys.argv[3]).write_text(json.dumps(found))
