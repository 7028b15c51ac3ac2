// Every way to read and write a file. The library's own messages on behalf of these calls must not count.
#include "known.h"

enum { BLOCK = 1000 };
static int data[BLOCK];
static MPI_File file;
static MPI_Request request;
#define IGNORE MPI_STATUS_IGNORE
#define AWAITED(call) \
  call; \
  CALL(MPI_Wait(&request, IGNORE))

// Each of these two moves 1 + 2 + ... + 14 = 105 integers on each rank.
static void write_all_ways(MPI_Offset mine) {
  CALL(MPI_File_seek(file, mine, MPI_SEEK_SET));
  MOVES(1 * INT, 0, MPI_File_write, file, data, 1, MPI_INT, IGNORE);
  MOVES(2 * INT, 0, MPI_File_write_all, file, data, 2, MPI_INT, IGNORE);
  MOVES(3 * INT, 0, MPI_File_write_at, file, mine, data, 3, MPI_INT, IGNORE);
  MOVES(4 * INT, 0, MPI_File_write_at_all, file, mine, data, 4, MPI_INT, IGNORE);
  MOVES(5 * INT, 0, MPI_File_write_shared, file, data, 5, MPI_INT, IGNORE);
  MOVES(6 * INT, 0, MPI_File_write_ordered, file, data, 6, MPI_INT, IGNORE);
  AWAITED(MOVES(7 * INT, 0, MPI_File_iwrite, file, data, 7, MPI_INT, &request));
  AWAITED(MOVES(8 * INT, 0, MPI_File_iwrite_all, file, data, 8, MPI_INT, &request));
  AWAITED(MOVES(9 * INT, 0, MPI_File_iwrite_at, file, mine, data, 9, MPI_INT, &request));
  AWAITED(MOVES(10 * INT, 0, MPI_File_iwrite_at_all, file, mine, data, 10, MPI_INT, &request));
  AWAITED(MOVES(11 * INT, 0, MPI_File_iwrite_shared, file, data, 11, MPI_INT, &request));
  MOVES(12 * INT, 0, MPI_File_write_all_begin, file, data, 12, MPI_INT);
  CALL(MPI_File_write_all_end(file, data, IGNORE));
  MOVES(13 * INT, 0, MPI_File_write_at_all_begin, file, mine, data, 13, MPI_INT);
  CALL(MPI_File_write_at_all_end(file, data, IGNORE));
  MOVES(14 * INT, 0, MPI_File_write_ordered_begin, file, data, 14, MPI_INT);
  CALL(MPI_File_write_ordered_end(file, data, IGNORE));
}

static void read_all_ways(MPI_Offset mine) {
  CALL(MPI_File_seek(file, mine, MPI_SEEK_SET));
  CALL(MPI_File_seek_shared(file, 0, MPI_SEEK_SET));
  MOVES(0, 1 * INT, MPI_File_read, file, data, 1, MPI_INT, IGNORE);
  MOVES(0, 2 * INT, MPI_File_read_all, file, data, 2, MPI_INT, IGNORE);
  MOVES(0, 3 * INT, MPI_File_read_at, file, mine, data, 3, MPI_INT, IGNORE);
  MOVES(0, 4 * INT, MPI_File_read_at_all, file, mine, data, 4, MPI_INT, IGNORE);
  MOVES(0, 5 * INT, MPI_File_read_shared, file, data, 5, MPI_INT, IGNORE);
  MOVES(0, 6 * INT, MPI_File_read_ordered, file, data, 6, MPI_INT, IGNORE);
  AWAITED(MOVES(0, 7 * INT, MPI_File_iread, file, data, 7, MPI_INT, &request));
  AWAITED(MOVES(0, 8 * INT, MPI_File_iread_all, file, data, 8, MPI_INT, &request));
  AWAITED(MOVES(0, 9 * INT, MPI_File_iread_at, file, mine, data, 9, MPI_INT, &request));
  AWAITED(MOVES(0, 10 * INT, MPI_File_iread_at_all, file, mine, data, 10, MPI_INT, &request));
  AWAITED(MOVES(0, 11 * INT, MPI_File_iread_shared, file, data, 11, MPI_INT, &request));
  MOVES(0, 12 * INT, MPI_File_read_all_begin, file, data, 12, MPI_INT);
  CALL(MPI_File_read_all_end(file, data, IGNORE));
  MOVES(0, 13 * INT, MPI_File_read_at_all_begin, file, mine, data, 13, MPI_INT);
  CALL(MPI_File_read_at_all_end(file, data, IGNORE));
  MOVES(0, 14 * INT, MPI_File_read_ordered_begin, file, data, 14, MPI_INT);
  CALL(MPI_File_read_ordered_end(file, data, IGNORE));
}

int main(void) {
  START();
  const int mode = MPI_MODE_CREATE | MPI_MODE_RDWR;
  CALL(MPI_File_open(MPI_COMM_WORLD, "field.dat", mode, MPI_INFO_NULL, &file));
  CALL(MPI_File_preallocate(file, 16));
  CALL(MPI_File_set_size(file, (ranks + 1) * sizeof data));
  CALL(MPI_File_set_atomicity(file, 0));
  CALL(MPI_File_set_view(file, 0, MPI_INT, MPI_INT, "native", MPI_INFO_NULL));
  write_all_ways((rank + 1) * BLOCK);
  CALL(MPI_File_sync(file));
  MPI_Offset offset;
  CALL(MPI_File_get_size(file, &offset));
  CALL(MPI_File_get_position_shared(file, &offset));
  read_all_ways((rank + 1) * BLOCK);
  CALL(MPI_File_close(&file));

  // A read that meets the end of the file counts what it got.
  if (rank == 0) {
    CALL(MPI_File_open(MPI_COMM_SELF, "short.dat", mode, MPI_INFO_NULL, &file));
    MOVES(25 * INT, 0, MPI_File_write, file, data, 25, MPI_INT, IGNORE);
    MOVES(0, 20 * INT, MPI_File_read_at, file, 5 * INT, data, BLOCK, MPI_INT, IGNORE);
    CALL(MPI_File_close(&file));
    CALL(MPI_File_delete("short.dat", MPI_INFO_NULL));
  }
  CALL(MPI_Finalize());
}
