#include <gtest/gtest.h>

#include <vector>

int largest(const std::vector<int> &numbers);

TEST(Largest, ThreeNumbers) { EXPECT_EQ(largest({3, 9, 4}), 9); }

TEST(Largest, OneNumber) { EXPECT_EQ(largest({5}), 5); }

TEST(Largest, NegativeNumbers) { EXPECT_EQ(largest({-7, -2, -5}), -2); }
