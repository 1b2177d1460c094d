import numpy as np

from foray.client.results import read_points


def test_values_and_names_come_back_as_they_were_sent():
    names = ["NA", "None", "null", "nan", "N/A", "007"] * 50
    values = [np.nan, np.inf, -np.inf, *np.random.default_rng(0).normal(size=297).tolist()]
    rows = (f"{name},1,{value!r}\n" for name, value in zip(names, values, strict=True))
    frame = read_points(f"name,step,value\n{''.join(rows)}".encode())
    assert list(frame["name"]) == names
    np.testing.assert_array_equal(frame["value"], values)


def test_an_episode_without_length_or_time_has_numeric_gaps():
    frame = read_points(b"phase,index,step,return,length,elapsed\ntrain,0,5,1.5,,\n")
    np.testing.assert_array_equal(frame[["return", "length", "elapsed"]], [[1.5, np.nan, np.nan]])
