/* Linked with --wrap=malloc, this ends a program that calls malloc, directly or through skatter.
 * The C library's own calls are not redirected, so the program can still print. */
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the linker's name. */
void* __wrap_malloc(size_t bytes) {
  fprintf(stderr, "malloc(%zu) was called\n", bytes);
  abort();
}
