// A right answer for test.sh: each rank adds its share of 1..N.
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);

    long n = atol(argv[1]), share = 0, sum = 0;
    for (long i = rank + 1; i <= n; i += size) share += i;
    MPI_Reduce(&share, &sum, 1, MPI_LONG, MPI_SUM, 0, MPI_COMM_WORLD);

    if (rank == 0) printf("%ld\n", sum);
    MPI_Finalize();
}
