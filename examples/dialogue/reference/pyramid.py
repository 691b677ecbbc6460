answer = ""
while not answer.isdecimal() or int(answer) < 1:
    answer = input("Height: ")

height = int(answer)
for row in range(1, height + 1):
    print(" " * (height - row) + "#" * row)
