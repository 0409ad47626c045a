"""Frames and series, with the indexes and dtypes whose pickles have changed."""

import numpy as np
import pandas as pd

from crossload import PandasCase


class Table(PandasCase):
    name = "table"
    variants = {"dtypes": {"serializer": "joblib"}, "series": {}, "times": {}, "waits": {}}

    def build(self):
        return getattr(self, f"_{self.variant}")()

    def _dtypes(self):
        columns = {
            "size": np.array([1.5, np.nan, 4], "float32"),
            "word": ["a", None, "c"],
            "grade": pd.Categorical(["b", "a", None], ["b", "a", "c"], ordered=True),
            "count": pd.array([1, None, 3], "Int64"),
            "text": pd.array(["a", None, "c"], "string"),
        }
        return pd.DataFrame(columns, index=["x", "y", "z"])

    def _series(self):
        return pd.Series([0.5, -0.25], index=[11, 42], name="offset")

    def _times(self):
        days = pd.date_range("2021-03-27", periods=3)  # the clocks change on the second
        columns = {"local": days.tz_localize("Europe/Oslo"), "month": days.to_period("M")}
        return pd.DataFrame(columns, index=days)

    def _waits(self):
        return pd.Series([1.0, 2.0, 4.0], pd.timedelta_range("1h", periods=3, freq="90min"))
