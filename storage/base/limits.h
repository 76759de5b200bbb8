// The sizes above which Sluice refuses at once.
#pragma once

#include <cstdint>

namespace sluice {

inline constexpr uint64_t kMaxNodes = uint64_t{1} << 40;
inline constexpr uint64_t kMaxEdges = uint64_t{1} << 48;
inline constexpr uint32_t kMaxFeatureColumns = 65'536;
inline constexpr uint32_t kMaxClasses = 65'536;
inline constexpr uint32_t kMaxParts = 65'536;
inline constexpr uint32_t kMaxLayers = 8;
inline constexpr uint32_t kMaxLinkNegatives = 65'536;
inline constexpr uint64_t kMaxIdBytes = 4096;
inline constexpr uint64_t kMaxLineBytes = uint64_t{64} << 20;
inline constexpr int kMaxThreads = 1024;
inline constexpr uint32_t kMaxShards = 1024;
inline constexpr uint32_t kMaxConnections = 4096;  // The connections to one server.
inline constexpr uint64_t kMaxFrameBytes = uint64_t{256} << 20;

}  // namespace sluice
