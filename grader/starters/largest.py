import sys

numbers = [int(word) for word in sys.stdin.read().split()]
if not numbers:
    sys.exit("no numbers")
print(max(numbers))
