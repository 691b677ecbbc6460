from largest import largest


def test_three_numbers() -> None:
    assert largest([3, 9, 4]) == 9


def test_one_number() -> None:
    assert largest([5]) == 5


def test_negative_numbers() -> None:
    assert largest([-7, -2, -5]) == -2
