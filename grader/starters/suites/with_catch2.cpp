#if __has_include(<catch2/catch.hpp>)
#include <catch2/catch.hpp> // Version 2
#else
#include <catch2/catch_test_macros.hpp>
#endif

#include <vector>

int largest(const std::vector<int> &numbers);

TEST_CASE("three numbers") { CHECK(largest({3, 9, 4}) == 9); }

TEST_CASE("one number") { CHECK(largest({5}) == 5); }

TEST_CASE("negative numbers") { CHECK(largest({-7, -2, -5}) == -2); }
