#include <vector>

int largest(const std::vector<int> &numbers) {
    int best = numbers[0];
    for (int number : numbers) {
        if (number > best) best = number;
    }
    return best;
}
