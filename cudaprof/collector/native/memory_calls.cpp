#include "memory_calls.h"

#include <algorithm>

namespace cudaprof {
namespace {

using format::MemoryKind;

constexpr CUpti_CallbackId ALLOCATING[] = {CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz,
                                           CUPTI_DRIVER_TRACE_CBID_cuMemCreate,
                                           CUPTI_DRIVER_TRACE_CBID_cuArrayCreate_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuArray3DCreate_v2,
                                           CUPTI_DRIVER_TRACE_CBID_cuMipmappedArrayCreate};
// Each has the address or the handle as its first argument.
constexpr CUpti_CallbackId FREEING[] = {
    CUPTI_DRIVER_TRACE_CBID_cuMemFree_v2,        CUPTI_DRIVER_TRACE_CBID_cuMemFreeHost,
    CUPTI_DRIVER_TRACE_CBID_cuMemHostUnregister, CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync,
    CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz, CUPTI_DRIVER_TRACE_CBID_cuMemRelease,
    CUPTI_DRIVER_TRACE_CBID_cuArrayDestroy,      CUPTI_DRIVER_TRACE_CBID_cuMipmappedArrayDestroy};

template <typename Parameters>
const Parameters& as(const void* parameters) {
  return *static_cast<const Parameters*>(parameters);
}

// Compressed and video formats count as one byte in each channel.
int64_t channel_bytes(CUarray_format format) {
  switch (format) {
    case CU_AD_FORMAT_UNSIGNED_INT32:
    case CU_AD_FORMAT_SIGNED_INT32:
    case CU_AD_FORMAT_FLOAT:
      return 4;
    case CU_AD_FORMAT_UNSIGNED_INT16:
    case CU_AD_FORMAT_SIGNED_INT16:
    case CU_AD_FORMAT_HALF:
      return 2;
    default:
      return 1;
  }
}

// The size of its elements, without the padding that the driver adds.
int64_t array_bytes(const CUDA_ARRAY3D_DESCRIPTOR& array, unsigned levels) {
  if (array.Flags & (CUDA_ARRAY3D_SPARSE | CUDA_ARRAY3D_DEFERRED_MAPPING)) return 0;
  bool has_layers = array.Flags & (CUDA_ARRAY3D_LAYERED | CUDA_ARRAY3D_CUBEMAP);
  size_t width = array.Width, height = array.Height, depth = array.Depth;
  int64_t elements = 0;
  for (unsigned level = 0; level < std::max(levels, 1u); level++) {
    int64_t in_level = std::max<size_t>(width, 1) * std::max<size_t>(height, 1) * std::max<size_t>(depth, 1);
    elements += in_level;
    if (in_level == 1) break;
    width /= 2;
    height /= 2;
    if (!has_layers) depth /= 2;
  }
  return elements * array.NumChannels * channel_bytes(array.Format);
}

}  // namespace

std::vector<CUpti_CallbackId> allocating_and_freeing_calls() {
  std::vector<CUpti_CallbackId> ids(std::begin(ALLOCATING), std::end(ALLOCATING));
  ids.insert(ids.end(), std::begin(FREEING), std::end(FREEING));
  return ids;
}

std::optional<Block> requested_block(CUpti_CallbackId id, const void* parameters, bool has_succeeded) {
  if (std::count(std::begin(ALLOCATING), std::end(ALLOCATING), id) == 0) return {};
  uint8_t device = 0;
  // The first argument says where the driver puts the address or handle.
  auto block = [&](MemoryKind kind, int64_t bytes) {
    return Block{has_succeeded ? *as<const uint64_t*>(parameters) : 0, bytes, device, kind};
  };
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAlloc_v2:
      return block(MemoryKind::Device, as<cuMemAlloc_v2_params>(parameters).bytesize);
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocPitch_v2: {
      const auto& given = as<cuMemAllocPitch_v2_params>(parameters);
      return block(MemoryKind::Device, (has_succeeded ? *given.pPitch : given.WidthInBytes) * given.Height);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocManaged:
      return block(MemoryKind::Managed, as<cuMemAllocManaged_params>(parameters).bytesize);
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocHost_v2:
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostAlloc:
      return block(MemoryKind::Pinned, as<cuMemAllocHost_v2_params>(parameters).bytesize);
    case CUPTI_DRIVER_TRACE_CBID_cuMemHostRegister_v2: {
      const auto& given = as<cuMemHostRegister_v2_params>(parameters);
      return Block{uint64_t(given.p), int64_t(given.bytesize), device, MemoryKind::Pinned};
    }
    case CUPTI_DRIVER_TRACE_CBID_cuMemCreate: {
      const auto& given = as<cuMemCreate_params>(parameters);
      if (given.prop->location.type != CU_MEM_LOCATION_TYPE_DEVICE) return block(MemoryKind::Pinned, given.size);
      device = given.prop->location.id;
      return block(MemoryKind::Mapped, given.size);
    }
    case CUPTI_DRIVER_TRACE_CBID_cuArrayCreate_v2: {
      const CUDA_ARRAY_DESCRIPTOR& array = *as<cuArrayCreate_v2_params>(parameters).pAllocateArray;
      CUDA_ARRAY3D_DESCRIPTOR flat{array.Width, array.Height, 0, array.Format, array.NumChannels, 0};
      return block(MemoryKind::Array, array_bytes(flat, 1));
    }
    case CUPTI_DRIVER_TRACE_CBID_cuArray3DCreate_v2:
      return block(MemoryKind::Array, array_bytes(*as<cuArray3DCreate_v2_params>(parameters).pAllocateArray, 1));
    case CUPTI_DRIVER_TRACE_CBID_cuMipmappedArrayCreate: {
      const auto& given = as<cuMipmappedArrayCreate_params>(parameters);
      return block(MemoryKind::Array, array_bytes(*given.pMipmappedArrayDesc, given.numMipmapLevels));
    }
    default:  // The four stream-ordered calls begin alike.
      return block(MemoryKind::Pool, as<cuMemAllocAsync_params>(parameters).bytesize);
  }
}

std::optional<uint64_t> freed_address(CUpti_CallbackId id, const void* parameters) {
  if (std::count(std::begin(FREEING), std::end(FREEING), id) == 0) return {};
  return as<uint64_t>(parameters);
}

std::optional<CUstream> ordering_stream(CUpti_CallbackId id, const void* parameters) {
  auto per_thread = [](CUstream stream) { return stream ? stream : CU_STREAM_PER_THREAD; };
  switch (id) {
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync:
      return as<cuMemAllocAsync_params>(parameters).hStream;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocAsync_ptsz:
      return per_thread(as<cuMemAllocAsync_params>(parameters).hStream);
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync:
      return as<cuMemAllocFromPoolAsync_params>(parameters).hStream;
    case CUPTI_DRIVER_TRACE_CBID_cuMemAllocFromPoolAsync_ptsz:
      return per_thread(as<cuMemAllocFromPoolAsync_params>(parameters).hStream);
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync:
      return as<cuMemFreeAsync_params>(parameters).hStream;
    case CUPTI_DRIVER_TRACE_CBID_cuMemFreeAsync_ptsz:
      return per_thread(as<cuMemFreeAsync_params>(parameters).hStream);
    default:
      return {};
  }
}

}  // namespace cudaprof
