cmake_minimum_required(VERSION 3.20)
project(largest C)
add_executable(check check.c largest.c)

enable_testing()
add_test(NAME three_numbers COMMAND check 9 3 9 4)
add_test(NAME one_number COMMAND check 5 5)
add_test(NAME negative_numbers COMMAND check -2 -7 -2 -5)
