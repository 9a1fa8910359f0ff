"""The forest reads cells as people write them, and stays right on later rows."""

import io
import json
from datetime import UTC, datetime, time, timedelta, timezone
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import cross_val_score, train_test_split

from skvote import VotingForestClassifier
from skvote._members.kinds.known_range import KnownRange
from skvote.ensemble._forest.encoder import TableEncoder
from skvote.ensemble._forest.text_formats import parse_date, parse_number, parse_seconds

RNG = np.random.RandomState(0)
N, KNOWN = 700, 500
AMOUNTS = RNG.uniform(0, 9000, N)
DAYS = pd.Series(
    pd.Timestamp("2021-01-01") + pd.to_timedelta(RNG.randint(1000, size=N), "D")
)
NOISE = RNG.randn(N)


def forest(n_estimators=10):
    return VotingForestClassifier(n_estimators, random_state=0)


def accuracy(column, y, served=None):
    """Fit on one deciding column beside noise, and score the last rows."""
    X = pd.DataFrame({"column": column, "noise": NOISE})
    new = X if served is None else X.assign(column=served)
    return forest().fit(X[:KNOWN], y[:KNOWN]).score(new[KNOWN:], y[KNOWN:])


def parsers(column):
    encoder = TableEncoder().fit(pd.DataFrame({"column": column}))
    return [type(parser).__name__.removesuffix("Parser") for parser in encoder.parsers_]


@pytest.mark.parametrize(
    ("text", "mark", "value"),
    [
        ("4,447.77", ".", 4447.77),
        ("4.447,77 €", ",", 4447.77),
        ("4\xa0447,77", ",", 4447.77),
        ("CHF 1'234.5", ".", 1234.5),
        ("Rs. 1,23,456", ".", 123456),
        ("-$4", ".", -4),
        ("$-4", ".", -4),
        ("($1,200.50)", ".", -1200.5),
        ("12.5-", ".", -12.5),
        ("\u22123 °C", ".", -3),
        ("+1.2E3", ".", 1200),
        (".5%", ".", 0.5),
        ("80 m2", ".", 80),
        ("4,447", ",", 4.447),
        ("$   4,984.44", ".", 4984.44),
        ("Rp4,984", ".", 4984),
        ("R4984.44", ".", 4984.44),
        ("Rs.450", ".", 450),
        ("zł 4.984,44", ",", 4984.44),
        ("USD $49", ".", 49),
        ("$.50", ".", 0.5),
        ("'49", ".", 49),
        ("4.5 l/100km", ".", 4.5),
        ("B3", ".", None),
        ("term_60", ".", None),
        ("0,123", ".", None),
        ("4,47", ".", None),
        ("K-17", ".", None),
        ("25-39", ".", None),
        ("1.2.3", ".", None),
    ],
)
def test_numbers(text, mark, value):
    assert parse_number(text, mark) == value


@pytest.mark.parametrize(
    ("text", "order", "value"),
    [
        ("Jul 14, 2023", "dmy", datetime(2023, 7, 14)),
        ("14-Jul-23", "mdy", datetime(2023, 7, 14)),
        ("Friday, July 14th 2023", "mdy", datetime(2023, 7, 14)),
        ("3 Sept. 2023 at 5 pm", "mdy", datetime(2023, 9, 3, 17)),
        ("1 August 2023", "mdy", datetime(2023, 8, 1)),
        ("9/30/1990 0:00:00", "mdy", datetime(1990, 9, 30)),
        ("01.02.2024", "dmy", datetime(2024, 2, 1)),
        ("1/2/24 12:05 AM", "mdy", datetime(2024, 1, 2, 0, 5)),
        ("2023/7/14 8:30 UTC", "dmy", datetime(2023, 7, 14, 8, 30, tzinfo=UTC)),
        (
            "Fri, 14 Jul 2023 10:00:00 +0200",
            "dmy",
            datetime(2023, 7, 14, 8, tzinfo=UTC),
        ),
        ("Feb-2018", "dmy", datetime(2018, 2, 1)),
        ("2023-07", "dmy", datetime(2023, 7, 1)),
        ("2023Q3", "dmy", datetime(2023, 7, 1)),
        ("2023-07-10/2023-07-16", "dmy", datetime(2023, 7, 10)),
        ("22-04-15", "ymd", datetime(2022, 4, 15)),
        ("04/15/2022 02:41 PM PST", "mdy", datetime(2022, 4, 15, 14, 41)),
        ("Fri Apr 15 14:41:30 2022", "mdy", datetime(2022, 4, 15, 14, 41, 30)),
        (
            "15/Apr/2022:14:41:30 +0000",
            "mdy",
            datetime(2022, 4, 15, 14, 41, 30, 0, UTC),
        ),
        ("15.04.2022 14.41", "dmy", datetime(2022, 4, 15, 14, 41)),
        ("15.04.2022 14:41 Uhr", "dmy", datetime(2022, 4, 15, 14, 41)),
        ("15-Apr-22 02.41.30 PM", "dmy", datetime(2022, 4, 15, 14, 41, 30)),
        ("14:41 15/04/2022", "dmy", datetime(2022, 4, 15, 14, 41)),
        ("14 Jul 2023T08:00Z", "dmy", datetime(2023, 7, 14, 8, tzinfo=UTC)),
        ("30/9/1990", "mdy", None),
        ("3.10", "mdy", None),
        ("4447.11", "mdy", None),
        ("marker 12", "mdy", None),
        ("tbc", "mdy", None),
    ],
)
def test_dates(text, order, value):
    assert parse_date(text, order) == value


def test_times_of_day_and_durations():
    for text in ("14:30", "2:30 PM", "0 days 14:30:00", "P0DT14H30M0S"):
        assert parse_seconds(text) == 52_200
    assert parse_seconds("-1 days +23:00:00") == -3600
    assert parse_seconds("12") is None


@pytest.mark.parametrize(
    "form", ["{:,.2f}", "${:.2f}", "{:.1f}%", "{:.0f}", "{:.2e}", " {:,.0f} kg ", "eu"]
)
def test_numbers_in_text(form):
    column = [form.format(amount) for amount in AMOUNTS]
    if form == "eu":
        column = [f"{a:,.2f} €".translate(str.maketrans(",.", ".,")) for a in AMOUNTS]
    assert accuracy(column, AMOUNTS > 4000) > 0.97


def test_whole_numbers_among_marks_for_a_gap():
    marks, is_gap = RNG.choice(["?", "-", "unknown"], N), RNG.rand(N) < 0.6
    column = np.where(is_gap, marks, AMOUNTS.astype(int).astype(str))
    assert accuracy(column, (AMOUNTS > 4000) & ~is_gap) > 0.97


@pytest.mark.parametrize(
    "form", ["%b %d, %Y", "%d-%b-%y", " %Y-%m-%d", "%m/%d/%Y 0:00:00", "%d/%m/%Y"]
)
def test_dates_in_text(form):
    assert accuracy(DAYS.dt.strftime(form), DAYS.dt.day_of_week.to_numpy() > 4) > 0.97


def test_every_reading_that_fits_is_kept_and_no_other():
    early = DAYS[DAYS.dt.day <= 12]
    assert parsers(early.dt.strftime("%d/%m/%Y")) == ["Category", "Time", "Time"]
    assert parsers(DAYS.dt.strftime("%d/%m/%Y")) == ["Category", "Time"]
    assert parsers(["1,234", "999"] * 2) == ["Category", "Number", "Number"]
    assert parsers(["1,234", "1.5", "999"]) == ["Category", "Number"]
    assert parsers(["K-17", "M-3", "5521"]) == ["Category"]
    assert parsers(pd.Categorical(["1", "2"])) == ["Category"]


def test_one_odd_cell_among_years():
    years = RNG.randint(1950, 2020, N)
    X = pd.DataFrame({"year": ["tbc", *map(str, years[1:])], "noise": NOISE})
    assert cross_val_score(forest(), X, years > 1990, cv=3).min() > 0.97


def test_text_that_is_equal_as_a_number_stays_apart():
    version = RNG.choice(["3.1", "3.10", "3.2", "3.20"], N)
    assert accuracy(version, np.char.endswith(version, "0")) == 1
    code = RNG.randint(20, size=N)
    postcodes = [" ", *(f"{1000 + 37 * number:05}" for number in code[1:])]
    assert accuracy(postcodes, code % 3 == 0) > 0.97


@pytest.mark.parametrize(
    ("known", "served"),
    [
        ([" basic", " plus"], ["basic", "PLUS "]),
        (["caf\xe9", "bar"], ["cafe\u0301", "bar"]),
        ([0.1, 0.7], np.float32([0.1, 0.7])),
        (["007", "1,200"], [7, 1200.0]),
        (["TRUE", "FALSE"], [True, False]),
        ([True, False], ["true", "False"]),
        (["(0, 5]", "(5, 9]"], ["(0.0, 5.0]", "(5.0, 9.0]"]),
    ],
)
def test_a_category_spelt_in_another_way(known, served):
    encoder = TableEncoder().fit(
        X := pd.DataFrame({"a": pd.Categorical([*known, "x"])})
    )
    found = encoder.transform(pd.DataFrame({"a": served}))
    assert_array_equal(found, encoder.transform(X[:2]))


@pytest.mark.parametrize(
    ("known", "served"),
    [
        (["$4.99", "$9.99"], [4.99, 9.99]),
        (["08:30", "13:30"], [time(8, 30), "1:30 PM"]),
        (pd.Categorical(DAYS[:2]), DAYS[:2].dt.strftime("%Y-%m-%d")),
    ],
)
def test_a_category_is_found_by_its_number_or_time(known, served):
    encoder = TableEncoder().fit(X := pd.DataFrame({"a": known}))
    assert_array_equal(encoder.transform(X.assign(a=served)), encoder.transform(X))


def test_text_that_fit_could_not_settle_is_refused():
    encoder = TableEncoder().fit(X := pd.DataFrame({"when": DAYS}))
    assert_array_equal(
        encoder.transform(X.map("{:%d %b %Y}".format)), encoder.transform(X)
    )
    with pytest.raises(ValueError, match="month or the day"):
        encoder.transform(pd.DataFrame({"when": ["05.01.2023"]}))


def test_a_spelling_of_two_known_values_is_unknown():
    encoder = TableEncoder().fit(pd.DataFrame({"a": ["na", "NA", "x"]}))
    na, upper, between, unknown = encoder.transform(
        pd.DataFrame({"a": ["na", "NA", "Na", "?"]})
    )
    assert len({tuple(row) for row in (na, upper, between)}) == 3
    assert_array_equal(between, unknown)


def mixed_table(seed, n_rows=240):
    rng = np.random.RandomState(seed)

    def with_gaps(values):
        return pd.Series(values).where(rng.rand(n_rows) > 0.1)

    times = pd.to_datetime(1.6e9 + rng.randint(10**8, size=n_rows), unit="s")
    return pd.DataFrame(
        {
            "number": with_gaps(rng.randint(1000, size=n_rows) / 8),
            "flag": with_gaps(rng.rand(n_rows) < 0.5),
            "price": with_gaps([f"${v:,.2f}" for v in rng.uniform(0, 5000, n_rows)]),
            "code": with_gaps(
                rng.choice(["K-17", "5521", "0042", "True", "2.50"], n_rows)
            ),
            "bin": pd.cut(with_gaps(rng.randint(1, 9, n_rows)), [0, 3, 6, 9]),
            "grade": pd.Categorical(with_gaps(rng.choice([0.1, 2, 12345678], n_rows))),
            "local": with_gaps(times),
            "zoned": with_gaps(times.tz_localize("UTC").tz_convert("Europe/Paris")),
            "day": with_gaps(times.floor("100D").strftime("%d %b %Y")),
            "clock": with_gaps(times.time),
            "wait": with_gaps(pd.to_timedelta(rng.randint(10**6, size=n_rows), "s")),
        }
    )


@pytest.mark.parametrize("seed", range(3))
def test_a_row_gets_the_same_answer_alone_and_in_any_container(seed):
    table, new = mixed_table(seed), mixed_table(seed + 10, 201)
    model = forest().fit(table, np.random.RandomState(seed).rand(len(table)) < 0.5)
    expected, support = model.encoder_.transform(new), model.predict_proba(new)

    def without_intervals(rows):
        return rows.assign(bin=rows["bin"].astype(object).map(str, "ignore"))

    for carry in (
        lambda rows: rows[rows.columns[::-1]].iloc[:, ::-1],
        lambda rows: pl.from_pandas(without_intervals(rows).astype({"grade": float})),
        lambda rows: pd.read_csv(io.StringIO(rows.to_csv(index=False))),
        lambda rows: pl.read_csv(io.StringIO(rows.to_csv(index=False))),
        lambda rows: pd.DataFrame(
            json.loads(
                without_intervals(rows).to_json(orient="records", date_format="iso")
            )
        ),
    ):
        for rows in (slice(201), slice(200), *(slice(i, i + 1) for i in range(12))):
            assert_array_equal(
                model.encoder_.transform(carry(new[rows])), expected[rows]
            )
        assert_allclose(model.predict_proba(carry(new[:1])), support[:1], atol=1e-6)


def test_a_zone_on_only_one_side_is_refused():
    local = pd.DataFrame({"when": DAYS})
    zoned = local.assign(when=DAYS.dt.tz_localize("Asia/Tokyo"))
    for known, served in [
        (local, zoned),
        (zoned, local),
        (local.map(str), zoned.map(str)),
    ]:
        with pytest.raises(ValueError, match=r"'when'.*time zone in fit"):
            forest().fit(known, NOISE > 0).predict(served[:1])


def test_hours_are_those_of_the_zone_of_the_fit():
    minutes = np.r_[
        RNG.randint(50 * 1440, size=KNOWN),
        RNG.randint(130 * 1440, 180 * 1440, N - KNOWN),
    ]
    utc = pd.Series(
        pd.Timestamp("2024-01-01", tz="UTC") + pd.to_timedelta(minutes, "min")
    )
    local = utc.dt.tz_convert("Europe/Berlin")
    is_open = local.dt.hour.between(9, 16).to_numpy()
    assert accuracy(local, is_open) > 0.97
    assert accuracy(local, is_open, served=utc) == accuracy(local, is_open)
    offset = timezone(timedelta(hours=5))
    encoder = TableEncoder().fit(pd.DataFrame({"t": utc.dt.tz_convert(offset)}))
    assert encoder.parsers_[0].read(datetime(1970, 1, 1, tzinfo=UTC)) == 5 * 3600


def test_the_hour_and_the_season_are_read():
    times = DAYS + pd.to_timedelta(RNG.randint(24, size=N), "h")
    assert accuracy(times, times.dt.hour.to_numpy() > 15) > 0.97
    ages = DAYS - pd.to_timedelta(RNG.randint(30_000, size=N), "D")
    assert accuracy(ages, ages.dt.month.to_numpy() > 8) > 0.95


def test_times_of_day_periods_and_huge_integers():
    hours = RNG.randint(24, size=N)
    assert accuracy([time(hour, 30) for hour in hours], hours > 15) > 0.97
    for unit in "MWQ":
        assert accuracy(DAYS.dt.to_period(unit), DAYS.dt.year.to_numpy() > 2021) > 0.97
    X = pl.DataFrame({"n": pl.Series([int(h) << 100 for h in hours], dtype=pl.Int128)})
    assert forest().fit(X, hours > 15).score(X, hours > 15) == 1


@pytest.mark.parametrize("names", [[2023, 2024], ["a", "b"], ["a", 2024], [0, 1]])
def test_columns_go_by_name(names):
    X = pd.DataFrame(np.c_[AMOUNTS, NOISE], columns=names)
    model = forest().fit(X, AMOUNTS > 4000)
    for served in (X.iloc[:, ::-1], X.rename(columns=str)):
        assert_array_equal(model.predict_proba(served), model.predict_proba(X))
    with pytest.raises(ValueError, match=r"missing.*new: \['other'\]"):
        model.predict(X.rename(columns={names[0]: "other"}))


def test_a_code_for_missing_in_most_cells():
    is_missing = RNG.rand(N) < 0.6
    column = np.where(is_missing, -999_999_999, AMOUNTS / 900)
    y = (AMOUNTS // 2000 % 2 == 0) & ~is_missing
    X = np.c_[column, NOISE]
    peer = RandomForestClassifier(10, random_state=0).fit(X[:KNOWN], y[:KNOWN])
    assert accuracy(column, y) > peer.score(X[KNOWN:], y[KNOWN:]) - 0.02


@pytest.mark.parametrize("spoil", [lambda cells: 9999, lambda cells: 10 * cells])
def test_one_spoilt_cell_in_each_row(spoil):
    X, X_new, y, y_new = train_test_split(
        *load_breast_cancer(return_X_y=True), random_state=0
    )
    cells = np.arange(len(X_new)), RNG.randint(30, size=len(X_new))
    X_new[cells] = spoil(X_new[cells])
    assert forest(40).fit(X, y).score(X_new, y_new) > 0.92


@pytest.mark.parametrize("kind", ["number", "date"])
def test_an_irrelevant_column_that_has_moved_on(kind):
    X, y = make_classification(N, 6, n_informative=4, random_state=0)
    steps = np.arange(N) + np.where(np.arange(N) < KNOWN, 0, 20_000)
    later = pd.Timestamp("2024-03-01") + pd.to_timedelta(40 * steps, "min")
    table = pd.DataFrame(X).assign(order=steps if kind == "number" else later)
    with_steps = np.c_[X, steps]
    peer = RandomForestClassifier(random_state=0).fit(with_steps[:KNOWN], y[:KNOWN])
    score = forest(35).fit(table[:KNOWN], y[:KNOWN]).score(table[KNOWN:], y[KNOWN:])
    assert score > peer.score(with_steps[KNOWN:], y[KNOWN:]) - 0.02


def test_a_far_value_that_decides_alone_gets_the_class_of_the_nearest_known_one():
    sizes = np.exp(NOISE[::-1])
    is_large = sizes > 5
    assert accuracy(sizes, is_large, served=sizes * np.where(is_large, 20, 1)) > 0.99


def test_the_known_range():
    known = np.float32(np.c_[NOISE, 2 * NOISE + 1, AMOUNTS])
    bring_in = KnownRange.fit(known, is_ignored=np.array([False, False, True]))
    near, far = bring_in(np.float32([[NOISE.max() + 0.1, 0, 5], [99, 2, 5]]))
    assert_array_equal(near, [known[:, 0].max(), 0, 0])
    assert_allclose(far, [0.5, 2, 0], atol=0.1)
    bring_in = KnownRange.fit(known, is_ignored=np.zeros(3, bool))
    far, absurd = bring_in(np.float32([[0, 1, 3e4], [0, 1, 1e9]]))[:, 2]
    assert far == known[:, 2].max()
    assert absurd == pytest.approx(AMOUNTS.mean(), rel=0.05)
    bring_in = KnownRange.fit(
        csr_array(np.float32([[0, 1], [1, 0]])), np.zeros(2, bool)
    )
    assert_array_equal(bring_in(csr_array(np.float32([[1.1, -9]]))).toarray(), [[1, 0]])


@pytest.mark.parametrize("combiner", ["blend", "auto"])
@pytest.mark.parametrize(
    ("X", "y"),
    [
        ([[0, 0], [0, 1], [1, 0], [1, 1]], [0, 1, 1, 0]),
        ([[0.5], [1.5]], [0, 1]),
        ([["red"], ["blue"]], [0, 1]),
    ],
)
def test_too_few_rows_to_blend(X, y, combiner):
    model = VotingForestClassifier(combiner=combiner, random_state=0).fit(X, y)
    assert_array_equal(model.predict(X), y)


def test_a_cell_that_no_reading_can_take_names_its_column():
    table = pd.DataFrame(
        {"size": NOISE, "when": DAYS, "tag": RNG.choice(["a", "b"], N)}
    )
    model = forest().fit(table, NOISE > 0)
    for name in table:
        for use in (model.predict, lambda X: forest().fit(X, NOISE > 0)):
            with pytest.raises(TypeError, match=f"'{name}' cannot be read.*list"):
                use(table.assign(**{name: [[1]] * N}))
    for name, cell in [("when", 20200101), ("size", DAYS[0])]:
        with pytest.raises(ValueError, match=f"'{name}' cannot be read: it held"):
            model.predict(table.assign(**{name: cell}))


def test_a_cell_of_a_megabyte_is_just_an_unknown_value():
    table = pd.DataFrame({"price": [f"${amount:.2f}" for amount in AMOUNTS]})
    encoder, huge = TableEncoder().fit(table), pd.DataFrame({"price": ["1," * 500_000]})
    assert_array_equal(
        encoder.transform(huge), encoder.transform(huge.assign(price="?"))
    )


def encoded(known, served=None):
    """Fit an encoder on one column, and return the features of `served` or of that."""
    encoder = TableEncoder().fit(pd.DataFrame({"column": known}))
    return encoder.transform(
        pd.DataFrame({"column": known if served is None else served})
    )


@pytest.mark.parametrize("offset", [0, -1e12, 1e12])
def test_numbers_are_scaled_by_median_and_deviation_however_far_from_zero(offset):
    values = np.array([0.0, 1, 3, 4, 9, 11, 20])
    assert_allclose(encoded(values + offset)[:, 0], (values - 4) / values.std(), 1e-5)


def test_one_wild_number_does_not_flatten_the_rest():
    # The median is 3, and the others are 1, 1, 2, 2, 3 and about 1e30 away from it.
    features = encoded([0, 1, 2, 3, 4, 5, 1e30], served=[3, 23, -7])
    assert_allclose(features[:, 0], np.array([0, 20, -10]) / (10 * 2))


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_values_beyond_a_hundred_deviations_grow_by_their_logarithm(form):
    encoder = TableEncoder().fit(form([[-1.0], [1.0]]))
    served = [[99], [100], [100 * np.e], [-100 * np.e**3]]
    features = csr_array(encoder.transform(form(served))).toarray()
    assert_allclose(features[:, 0], [99, 100, 200, -400], 1e-6)


def test_among_many_categories_an_indicator_takes_one_row_in_fifty():
    sizes = [122, 5, 4, 3] + [2] * 33  # 200 rows
    column = np.repeat([f"shop {i}" for i in range(len(sizes))], sizes)
    *indicators, codes = encoded(pd.Categorical(column)).T
    assert [np.sum(own == own.max()) for own in indicators] == [122, 5, 4]
    assert len(set(codes)) == len(sizes)


@pytest.mark.parametrize(
    ("n_categories", "n_features"), [(2, 1), (3, 3), (4, 4), (5, 5 + 1), (32, 32 + 1)]
)
def test_few_categories_get_indicators_and_from_five_a_code(n_categories, n_features):
    column = pd.Categorical([0] * 100 + list(range(n_categories)))
    assert encoded(column).shape[1] == n_features


def test_a_date_has_a_phase_in_each_cycle_that_the_data_outlast():
    def n_features(n_days):
        seconds = np.linspace(0, n_days * 86_400, 14).round()
        return encoded(pd.to_datetime(seconds, unit="s")).shape[1]

    assert [n_features(n) for n in (1, 2, 7, 8, 365, 366)] == [1, 2, 2, 3, 3, 4]


def test_a_gap_gets_the_median_and_an_indicator():
    values, is_missing = encoded([1, 2, np.nan, 7]).T
    assert values[2] == values[1] == 0
    assert_array_equal(is_missing > 0, [False, False, True, False])


def test_batches_change_no_feature(monkeypatch):
    X = pd.DataFrame({"amount": AMOUNTS[:25], "day": DAYS[:25]})
    encoder = TableEncoder().fit(X)
    at_once = encoder.transform(X)
    monkeypatch.setattr("skvote.ensemble._forest.encoder._BATCH_BYTES", 1000)
    assert_array_equal(encoder.transform(X), at_once)


@pytest.mark.parametrize("cell", [1 + 2j, np.complex64(1j)])
def test_a_complex_cell_is_refused(cell):
    with pytest.raises(ValueError, match=r"'column' cannot be read: Complex data"):
        encoded(pd.Series(["a", "b", cell], dtype=object))


def test_decimals_are_numbers_and_whole_ones_stay_exact():
    amounts = ["1.5", "2", "-7.25", "Infinity"]
    assert_array_equal(
        encoded(list(map(Decimal, amounts))), encoded(list(map(float, amounts)))
    )
    ids = [2**60, 2**60 + 1, 2**60 + 2]  # all the same as floats
    known = pd.Categorical(ids)
    assert_array_equal(encoded(known, list(map(Decimal, ids))), encoded(known))


def test_a_date_is_read_as_its_midnight():
    X = pd.DataFrame({"day": DAYS})
    encoder = TableEncoder().fit(X)
    as_dates = X.assign(day=DAYS.dt.date)
    assert_array_equal(encoder.transform(as_dates), encoder.transform(X))
