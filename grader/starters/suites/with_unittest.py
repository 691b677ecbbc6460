import unittest

from largest import largest


class Largest(unittest.TestCase):
    def test_three_numbers(self) -> None:
        self.assertEqual(largest([3, 9, 4]), 9)

    def test_one_number(self) -> None:
        self.assertEqual(largest([5]), 5)

    def test_negative_numbers(self) -> None:
        self.assertEqual(largest([-7, -2, -5]), -2)
