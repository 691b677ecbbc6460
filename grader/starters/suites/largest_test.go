package largest

import "testing"

func check(t *testing.T, want int, numbers ...int) {
	t.Helper()
	if got := Largest(numbers...); got != want {
		t.Errorf("Largest(%v) = %d, want %d", numbers, got, want)
	}
}

func TestThreeNumbers(t *testing.T) { check(t, 9, 3, 9, 4) }

func TestOneNumber(t *testing.T) { check(t, 5, 5) }

func TestNegativeNumbers(t *testing.T) { check(t, -2, -7, -2, -5) }
