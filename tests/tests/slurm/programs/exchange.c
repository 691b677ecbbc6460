// Two ranks swap a message large enough for MPI to try a copy between processes, and share a window of memory.
#include <mpi.h>
#include <stdio.h>

enum { COUNT = 1 << 20 };
static int sent[COUNT], received[COUNT];

int main(int argc, char **argv) {
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int peer = (rank + 1) % size;

    sent[COUNT - 1] = 100 + rank;
    MPI_Sendrecv(sent, COUNT, MPI_INT, peer, 0, received, COUNT, MPI_INT, peer, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);

    int *mine, *theirs, unit;
    MPI_Aint length;
    MPI_Win window;
    MPI_Win_allocate_shared(sizeof *mine, sizeof *mine, MPI_INFO_NULL, MPI_COMM_WORLD, &mine, &window);
    *mine = 200 + rank;
    MPI_Win_fence(0, window);
    MPI_Win_shared_query(window, peer, &length, &unit, &theirs);

    printf("rank %d of %d got %d and %d\n", rank, size, received[COUNT - 1], *theirs);
    MPI_Win_free(&window);
    MPI_Finalize();
}
