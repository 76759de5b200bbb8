#include "storage/input/decoders.h"

#define ZLIB_CONST
#define ZSTD_STATIC_LINKING_ONLY  // For its allocator hook.
#include <zlib.h>
#include <zstd.h>

#include <algorithm>
#include <list>
#include <memory>
#include <utility>

#include "sluice/runtime.h"
#include "storage/base/fail.h"

namespace sluice {
namespace {

[[noreturn]] void FailCutShort(const std::string& name) {
  Fail(ErrorKind::kInput, "{}: is truncated: its compressed data stops short; copy it again", name);
}

[[noreturn]] void FailCorrupt(const std::string& name, std::string_view why) {
  Fail(ErrorKind::kInput, "{}: is damaged: {}; copy it again", name, why);
}

class Inflater {
 public:
  Inflater(BufferManager& memory, ByteStream& source, std::string name, bool gzip)
      : memory_(memory.Reserve(KiB(48), "a decompressor")),
        source_(source),
        name_(std::move(name)),
        gzip_(gzip) {
    if (inflateInit2(&state_, gzip ? 16 + MAX_WBITS : -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  Inflater(const Inflater&) = delete;
  Inflater& operator=(const Inflater&) = delete;
  ~Inflater() { inflateEnd(&state_); }

  size_t Fill(std::span<std::byte> out) {
    state_.next_out = reinterpret_cast<Bytef*>(out.data());
    state_.avail_out = out.size();
    while (state_.avail_out > 0 && (inside_ || StartMember())) {
      const std::span<const std::byte> in = source_.Peek();
      state_.next_in = reinterpret_cast<const Bytef*>(in.data());
      state_.avail_in = in.size();
      const int result = inflate(&state_, Z_NO_FLUSH);
      source_.Consume(in.size() - state_.avail_in);
      if (result == Z_BUF_ERROR) FailCutShort(name_);
      if (result != Z_OK && result != Z_STREAM_END) {
        FailCorrupt(name_, state_.msg != nullptr ? state_.msg : zError(result));
      }
      inside_ = result == Z_OK;
    }
    return out.size() - state_.avail_out;
  }

 private:
  bool StartMember() {
    // Tape and block tools pad with zeros.
    while (!source_.Peek().empty() && source_.Peek()[0] == std::byte{0}) source_.Consume(1);
    return gzip_ && !source_.Peek().empty() && inflateReset(&state_) == Z_OK;
  }

  Reservation memory_;
  ByteStream& source_;
  std::string name_;
  bool gzip_;
  bool inside_ = true;
  z_stream state_{};
};

class ZstdStream {
 public:
  ZstdStream(BufferManager& memory, ByteStream& source, std::string name)
      : memory_(memory),
        source_(source),
        name_(std::move(name)),
        state_(ZSTD_createDCtx_advanced({Allocate, Free, this}), ZSTD_freeDCtx) {
    if (refusal_) std::rethrow_exception(refusal_);
    ZSTD_DCtx_setParameter(state_.get(), ZSTD_d_windowLogMax, ZSTD_WINDOWLOG_MAX);
  }

  size_t Fill(std::span<std::byte> out) {
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    while (to.pos < to.size && (inside_ || !source_.Peek().empty())) {
      ZSTD_inBuffer from{source_.Peek().data(), source_.Peek().size(), 0};
      const size_t before = to.pos;
      const size_t result = ZSTD_decompressStream(state_.get(), &to, &from);
      if (refusal_) std::rethrow_exception(refusal_);
      if (ZSTD_isError(result) != 0) FailCorrupt(name_, ZSTD_getErrorName(result));
      source_.Consume(from.pos);
      inside_ = result != 0;
      if (inside_ && from.size == 0 && to.pos == before) FailCutShort(name_);
    }
    return to.pos;
  }

 private:
  static void* Allocate(void* opaque, size_t bytes) {
    auto& self = *static_cast<ZstdStream*>(opaque);
    try {
      const std::string what = "the zstd window of " + self.name_;
      return self.buffers_.emplace_back(self.memory_.Allocate(bytes, what)).data();
    } catch (...) {
      self.refusal_ = std::current_exception();
      return nullptr;
    }
  }

  static void Free(void* opaque, void* data) {
    static_cast<ZstdStream*>(opaque)->buffers_.remove_if(
        [&](const Buffer& buffer) { return buffer.data() == data; });
  }

  BufferManager& memory_;
  ByteStream& source_;
  std::string name_;
  std::list<Buffer> buffers_;
  std::exception_ptr refusal_;
  std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> state_;
  bool inside_ = false;
};

template <typename Decoder, typename... Args>
ByteStream::Fill FillFrom(Args&&... args) {
  return [decoder = std::make_shared<Decoder>(std::forward<Args>(args)...)](
             std::span<std::byte> out) { return decoder->Fill(out); };
}

}  // namespace

ByteStream::Fill GzipDecoder(BufferManager& memory, ByteStream& source, const std::string& name) {
  return FillFrom<Inflater>(memory, source, name, /*gzip=*/true);
}

ByteStream::Fill DeflateDecoder(BufferManager& memory, ByteStream& source,
                                const std::string& name) {
  return FillFrom<Inflater>(memory, source, name, /*gzip=*/false);
}

ByteStream::Fill ZstdDecoder(BufferManager& memory, ByteStream& source, const std::string& name) {
  return FillFrom<ZstdStream>(memory, source, name);
}

ByteStream::Fill CrcChecker(ByteStream::Fill fill, uint32_t crc, const std::string& name) {
  return [fill = std::move(fill), crc, name, seen = uLong{0}](std::span<std::byte> out) mutable {
    const size_t size = fill(out);
    seen = crc32_z(seen, reinterpret_cast<const Bytef*>(out.data()), size);
    if (size < out.size() && seen != crc) FailCorrupt(name, "it fails its CRC");
    return size;
  };
}

}  // namespace sluice
