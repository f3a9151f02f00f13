// Allocates memory of every kind, each of another size, and frees all but the last. Then it asks for too much.
#include <cuda.h>

constexpr size_t MIB = 1 << 20;
__global__ void touch(char* bytes) { bytes[0] = 1; }

int main() {
  char *device, *pinned, *managed, *pool, *pitched, *kept, *too_much;
  size_t pitch;
  cudaArray_t array;
  cudaChannelFormatDesc floats = cudaCreateChannelDesc<float>();
  char* registered = static_cast<char*>(aligned_alloc(4096, 7 * MIB));
  cudaMalloc(&device, 1 * MIB);  // device
  cudaMallocHost(&pinned, 2 * MIB);  // pinned
  cudaMallocManaged(&managed, 3 * MIB);  // managed
  cudaMallocAsync(&pool, 5 * MIB, 0);  // pool
  cudaMallocPitch(&pitched, &pitch, 1000, 6 * 1024);  // pitched
  cudaHostRegister(registered, 7 * MIB, 0);  // registered
  cudaMallocArray(&array, &floats, 2048, 1024);  // array

  CUmemAllocationProp on_device{CU_MEM_ALLOCATION_TYPE_PINNED, {}, {CU_MEM_LOCATION_TYPE_DEVICE, 0}};
  CUmemGenericAllocationHandle handle;
  CUdeviceptr mapped;
  cuMemAddressReserve(&mapped, 4 * MIB, 0, 0, 0);
  cuMemCreate(&handle, 4 * MIB, &on_device, 0);  // mapped
  cuMemMap(mapped, 4 * MIB, 0, handle, 0);
  cuMemRelease(handle);  // The mapping keeps it alive.

  touch<<<1, 1>>>(device);
  cudaDeviceSynchronize();
  cuMemUnmap(mapped, 4 * MIB);
  cudaFreeArray(array);
  cudaHostUnregister(registered);
  cudaFree(pitched);
  cudaFreeAsync(pool, 0);
  cudaFree(managed);
  cudaFreeHost(pinned);
  cudaFree(device);

  cudaMalloc(&kept, 9 * MIB);  // kept
  cudaMalloc(&too_much, MIB * MIB);  // too much
}
