import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from beam_tfrec.tables import pieces


@st.composite
def columns(draw):
    rows = draw(st.integers(0, 6))
    limits = draw(
        st.lists(st.tuples(st.integers(0, 9), st.integers(0, 40)), min_size=2, max_size=4)
    )
    cells = (st.binary(min_size=least, max_size=least + more) for least, more in limits)
    return [draw(st.lists(own, min_size=rows, max_size=rows)) for own in cells]


@given(columns())
def test_no_piece_spoils_its_neighbour(given):
    sliced = (pa.array([b"before", *column], pa.binary())[1:] for column in given)
    joined = pieces.joined(map(pieces.piece_of, sliced), len(given[0]))
    assert joined.to_pylist() == list(map(b"".join, zip(*given, strict=True)))
