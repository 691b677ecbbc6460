#include <climits>
#include <iostream>

int main() {
    int largest = INT_MIN, count = 0;
    for (int number; std::cin >> number; count++) {
        if (number > largest) largest = number;
    }
    if (count == 0) {
        std::cerr << "no numbers\n";
        return 1;
    }
    std::cout << largest << '\n';
}
