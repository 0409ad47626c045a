"""Steps as teams write them. Some rest on what a release of pandas or numpy changed in silence."""

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin


def fill_city_in_place(table):
    table = table.copy()
    table["city"].fillna("unknown", inplace=True)
    return table


def fill_city(table):
    return table.assign(city=table["city"].fillna("unknown"))


def cap_age_by_chain(table):
    table = table.copy()
    table["age"][table["age"] > 60] = 60
    return table


def cap_age(table):
    return table.assign(age=table["age"].clip(upper=60))


def lower_objects(table):
    table = table.copy()
    for name in ("city", "plan"):
        if table[name].dtype == object:
            table[name] = table[name].str.lower()
    return table


def tidy_text(table):
    return table.assign(city=table["city"].str.strip().str.lower())


def text_of_gaps(table):
    return table.assign(city=table["city"].astype(str))


def drop_spaces_by_pattern(table):
    return table.assign(city=table["city"].str.replace(r"\s+", ""))


def rename_in_place(table):
    table = table.copy()
    table["plan"].replace("gold", "silver", inplace=True)
    return table


def scale_small_integers(table):
    visits = table["visits"].to_numpy().astype(np.uint8)
    return table.assign(visits=(visits * np.float32(1.5) + np.int64(250)).astype(float))


def log_income(table):
    return table.assign(income=np.log1p(table["income"].abs()))


def rank_visits(table):
    return table.assign(visits=np.digitize(table["visits"], [1, 2, 4]))


FUNCTIONS = [
    *(fill_city_in_place, fill_city, cap_age_by_chain, cap_age, lower_objects, tidy_text),
    *(text_of_gaps, drop_spaces_by_pattern, rename_in_place, scale_small_integers),
    *(log_income, rank_visits),
]


class Dates(TransformerMixin, BaseEstimator):
    def __init__(self, part="month"):
        self.part = part

    def fit(self, table, y=None):
        self.start_ = str(pd.to_datetime(table["joined"]).min())
        return self

    def transform(self, table):
        joined = pd.to_datetime(table["joined"])
        if self.part == "count":  # of the library's own unit of time
            return table.assign(joined=joined.astype("int64") / 1e18)
        days = (joined - pd.Timestamp(self.start_)).dt.days
        return table.assign(joined=joined.dt.month if self.part == "month" else days)


class FillIncome(TransformerMixin, BaseEstimator):
    def __init__(self, in_place=False):
        self.in_place = in_place

    def fit(self, table, y=None):
        self.value_ = float(table["income"].quantile(0.1))
        return self

    def transform(self, table):
        table = table.copy()
        if self.in_place:
            table["income"].fillna(self.value_, inplace=True)
        else:
            table["income"] = table["income"].fillna(self.value_)
        return table
