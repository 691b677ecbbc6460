from largest import largest


def test_three_numbers():
    assert largest([3, 9, 4]) == 9


def test_one_number():
    assert largest([5]) == 5


def test_negative_numbers():
    assert largest([-7, -2, -5]) == -2
