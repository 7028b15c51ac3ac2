/* No MPI program at all. */
int main(void) { return 0; }
