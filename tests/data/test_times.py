"""Times in every usual spelling are the same times."""

import numpy as np
import pandas as pd
import pytest

from exposim.simulation.data.files import Input
from exposim.simulation.data.logs import read_log
from exposim.simulation.errors import InputError

MOMENTS = pd.to_datetime(["2021-03-04 00:05:06", "2021-03-25 12:30:00", "2021-12-01 17:45:59"], utc=True)
SECONDS = np.array([moment.timestamp() for moment in MOMENTS])


def times(cells, day_first=None, **more):
    frame = pd.DataFrame({"user": "a", "item": "x", "time": cells, **more})
    return read_log(Input(frame, layout="pairs"), None, None, (0, 0), day_first).events.times


@pytest.mark.parametrize(
    ("form", "zone"),
    [
        ("%Y-%m-%d %H:%M:%S", "UTC"),
        ("%Y-%m-%dT%H:%M:%S.%fZ", "UTC"),
        ("%Y-%m-%dT%H:%M:%S%z", "Asia/Kolkata"),
        ("%Y-%m-%d %H:%M:%S %Z", "America/New_York"),
        ("%Y/%m/%d %H:%M:%S UTC", "UTC"),
        ("%d/%m/%Y %H:%M:%S", "UTC"),
        ("%d.%m.%Y, %H:%M:%S", "UTC"),
        ("%m/%d/%y %I:%M:%S %p", "UTC"),
        ("%a %b %d %H:%M:%S %z %Y", "America/St_Johns"),
        ("%a %b %d %H:%M:%S %Y", "UTC"),
        ("%a, %d %b %Y %H:%M:%S GMT", "UTC"),
        ("%d/%b/%Y:%H:%M:%S %z", "Europe/Berlin"),
        ("%B %d, %Y at %I:%M:%S%p", "UTC"),
        ("%a %b %d %Y %H:%M:%S GMT%z (Some Time)", "Europe/Berlin"),
        ("%Y%m%d%H%M%S", "UTC"),
        ("%Y%m%dT%H%M%SZ", "UTC"),
    ],
)
def test_spellings_and_zones(form, zone):
    assert times(MOMENTS.tz_convert(zone).strftime(form)).values == pytest.approx(SECONDS, abs=1e-3)


@pytest.mark.parametrize("unit", [1, 10**3, 10**6, 10**9, np.array([1, 1000, 1])])
def test_epochs_in_any_unit(unit):
    assert times(SECONDS.astype(int) * unit).values == pytest.approx(SECONDS, abs=1e-3)


def test_typed_columns_and_dates_apart_from_the_clock():
    for cells in (MOMENTS.tz_convert("Asia/Tokyo"), MOMENTS.tz_localize(None)):
        assert times(cells).values == pytest.approx(SECONDS, abs=1e-3)
    assert (times(MOMENTS.strftime("%H:%M:%S"), date=MOMENTS.strftime("%d %b %Y")).values == SECONDS).all()
    for cells in (MOMENTS.date, MOMENTS.strftime("%Y%m%d"), ["4th March 2021", "2021-3-25", "Dec 1, 2021"]):
        assert (times(cells).values == SECONDS // 86400 * 86400).all()


def test_small_numbers_are_taken_as_they_are():
    assert not (read := times([3, 1, 2])).dated
    assert read.values.tolist() == [3, 1, 2]


def test_an_ambiguous_day_and_month_is_refused_until_it_is_declared():
    with pytest.raises(InputError, match=r"row 1: the time '01/02/2021' is ambiguous.*day_first"):
        times(cells := ["03/03/2021", "01/02/2021"])
    assert times(cells, True).spelt(times(cells, True).values[1]).startswith("2021-02-01")
    assert times(cells, False).spelt(times(cells, False).values[1]).startswith("2021-01-02")


@pytest.mark.parametrize(
    ("cells", "problem"),
    [
        (["13/01/2021", "14/01/2021", "01/13/2021"], "row 2.*cannot be read"),
        (["2021-01-01", "2021-02-30"], "row 1.*cannot be read"),
        (["2021-01-01", ""], "row 1.*cannot be read"),
        (["2021-01-01 25:00"], "cannot be read"),
        (["12:30"], "cannot be read"),
        (["19/11/24"], "ambiguous"),
        (["2021-01-01 10:00 IST"], "several meanings"),
        (["2021-01-01 10:00+02:00", "2021-01-01 10:00"], "row 1.*no zone"),
    ],
)
def test_what_cannot_be_known_is_refused_with_its_row(cells, problem):
    with pytest.raises(InputError, match=problem):
        times(cells)


def test_a_clock_time_joins_a_typed_date():
    days = MOMENTS.tz_localize(None).normalize()
    assert times(MOMENTS.strftime("%H:%M:%S"), date=days).values.tolist() == SECONDS.tolist()


def test_small_numbers_beside_a_date_are_not_taken_for_the_order():
    with pytest.raises(InputError, match=r"may be a time of day.*time = 4"):
        times([1230, 930], date=["2021-03-01", "2021-03-02"])
