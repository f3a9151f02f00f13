// Queues 500 kernels of 10 ms at once, then after 2 s prints how many have finished and dies by SIGKILL.
#include <csignal>
#include <cstdio>
#include <unistd.h>
__global__ void spin(volatile int* done) {
  for (long long t0 = clock64(); clock64() - t0 < 19000000;) {}
  *done += 1;
}
int main() {
  int* done; cudaMallocHost(&done, 4); *done = 0;
  for (int i = 0; i < 500; i++) spin<<<1, 1>>>(done);
  sleep(2);
  printf("finished=%d\n", *(volatile int*)done); fflush(stdout);
  raise(SIGKILL);
}
