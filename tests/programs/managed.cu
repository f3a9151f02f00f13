// Moves 4 MiB of managed memory to the GPU and back.
__global__ void touch(char* p) { p[blockIdx.x * blockDim.x + threadIdx.x] += 1; }
int main() {
  const int bytes = 4 << 20;
  char* p;
  if (cudaMallocManaged(&p, bytes)) return 1;
  for (int i = 0; i < bytes; i++) p[i] = 1;
  touch<<<bytes / 256, 256>>>(p);
  if (cudaDeviceSynchronize()) return 1;
  long sum = 0;
  for (int i = 0; i < bytes; i++) sum += p[i];
  return sum != 2L * bytes;
}
