package largest

func Largest(numbers ...int) int {
	best := numbers[0]
	for _, number := range numbers {
		if number > best {
			best = number
		}
	}
	return best
}
