// Stands in for NVIDIA's driver, cuBLAS and cuRAND, as a GPU on which every result is zero.
//
// MOCK_CAPABILITY sets its compute capability, such as 86. With MOCK_COUNTS set, each read from the
// GPU prints what was asked of it since the last one. check.sh adds the other functions.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0 };
enum { CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

static struct {
  int launches, uploads, allocations, events;
} counts;

int cuDeviceGetAttribute(int *value, int attribute, int device) {
  int capability = atoi(getenv("MOCK_CAPABILITY"));
  switch (attribute) {
  case CAPABILITY_MAJOR:
    *value = capability / 10;
    break;
  case CAPABILITY_MINOR:
    *value = capability % 10;
    break;
  default:
    *value = 1;
  }
  return SUCCESS;
}

int cuDeviceGetName(char *name, int length, int device) {
  snprintf(name, length, "Mock GPU");
  return SUCCESS;
}

int cuMemAllocAsync(uint64_t *address) {
  counts.allocations++;
  *address = 1 << 20;
  return SUCCESS;
}

int cuEventCreate(void) {
  counts.events++;
  return SUCCESS;
}

int cuLaunchKernel(void) {
  counts.launches++;
  return SUCCESS;
}

int cublasGemmStridedBatchedEx(void) { return cuLaunchKernel(); }

int cuMemcpyDtoDAsync_v2(void) { return cuLaunchKernel(); }

int cuMemcpyHtoDAsync_v2(void) {
  counts.uploads++;
  return SUCCESS;
}

int cuMemcpyDtoHAsync_v2(void *host, uint64_t address, size_t bytes) {
  memset(host, 0, bytes);
  if (getenv("MOCK_COUNTS")) {
    fprintf(stderr, "%d launches, %d uploads, %d allocations, %d events\n", counts.launches,
            counts.uploads, counts.allocations, counts.events);
  }
  memset(&counts, 0, sizeof counts);
  return SUCCESS;
}
