// Writes a file through netCDF, in its classic format or as HDF5.
#include <mpi.h>
#include <netcdf.h>
#include <string.h>

int main(int argc, char **argv) {
  static double field[300000];
  int file, dimension, variable;
  MPI_Init(&argc, &argv);
  int failure = nc_create("saved", strcmp(argv[1], "classic") ? NC_NETCDF4 : 0, &file);
  failure |= nc_def_dim(file, "x", 300000, &dimension);
  failure |= nc_def_var(file, "field", NC_DOUBLE, 1, &dimension, &variable);
  failure |= nc_enddef(file);
  failure |= nc_put_var_double(file, variable, field); // writes
  failure |= nc_close(file);
  return MPI_Finalize() | failure;
}
