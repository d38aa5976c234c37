"""The colours in which Pascal VOC, and the tools that follow it, show ids."""


def _colour(id: int) -> int:
    """The id's bits go to red, green and blue in turn, from the top of each."""
    return sum((id >> bit & 1) << (23 - 8 * (bit % 3) - bit // 3) for bit in range(8))


COLOURS = tuple(map(_colour, range(256)))
