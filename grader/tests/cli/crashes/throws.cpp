#include <vector>

struct Shelf {
    std::vector<int> books;
    int get(int index) const { return books.at(index); }
};

int main() { return Shelf().get(3); }
