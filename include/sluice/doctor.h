#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "sluice/runtime.h"

namespace sluice {

// What Sluice finds on this machine. The speeds are quick measurements.
struct DoctorReport {
  int threads = 0;
  uint64_t free_memory = 0;

  IoBackend io = IoBackend::kAuto;
  std::string io_fallback;  // Why io_uring is not used, if it was wanted.
  bool direct_io = false;
  uint64_t free_disk = 0;
  double sequential_bytes_per_second = 0;
  double scattered_reads_per_second = 0;

  std::string vector_unit;
  bool native_bf16 = false;
  double fp32_gflops = 0;  // The speed of Sluice's own layer kernel, on one thread.
  double bf16_gflops = 0;

  bool cuda_build = false;        // Whether the GPU back end is installed.
  std::vector<std::string> gpus;  // The GPUs that the NVIDIA driver lists.
};

}  // namespace sluice
