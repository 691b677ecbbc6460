import numpy
import pandas
import work

# The student's own `copy`, so that what comes back is not the value that was sent.
copy = work.dataclasses.copy.deepcopy


def test_arrays():
    array = numpy.arange(6.0).reshape(2, 3)
    assert work.scale(array[:, 1:]) == 24 and array.tolist() == [[0, 2, 4], [3, 8, 10]]
    for value in (array.T, numpy.array(["a", "bc"]), numpy.array([[1], None], object), numpy.float32(1.5), numpy.zeros(0)):
        numpy.testing.assert_array_equal(copy(value), value, strict=True)


def test_frames():
    frame = pandas.DataFrame({"a": [1, 2], "b": ["x", None], "k": pandas.Categorical(["u", "v"])})
    frame["t"], frame["n"] = pandas.date_range("2020-01-01", periods=2, tz="UTC"), pandas.array([1, None], "Int64")
    work.add_column(frame)
    assert frame["c"].tolist() == [2, 4]
    for value in (frame, frame.set_index(["a", "k"]), frame.set_index("t"), frame.iloc[:0], frame[[]]):
        pandas.testing.assert_frame_equal(copy(value), value)
    pandas.testing.assert_series_equal(copy(frame["k"]), frame["k"])


def test_values():
    numpy.testing.assert_array_equal(work.same(numpy.ones(2)), [1, 1])
