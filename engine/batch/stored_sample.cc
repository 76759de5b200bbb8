#include "engine/batch/stored_sample.h"

#include "engine/batch/codec.h"

namespace sluice {
namespace {

struct ScratchAttachment final : Attachment {
  void Write(std::span<const std::byte> bytes) override { writer->Append(bytes); }
  void Read(std::span<std::byte> bytes) override { stream->Read(bytes); }

  BlockFileWriter* writer = nullptr;
  ByteStream* stream = nullptr;
};

}  // namespace

void WriteSample(const Graph& dataset, const BatchSpec& spec, const SampledBatch& sample,
                 BlockFileWriter& out) {
  ScratchAttachment attachment;
  attachment.writer = &out;
  BatchCodec(dataset, spec, BatchCodec::Form::kBySource).Write(sample, attachment);
  out.AppendValues(sample.frontier.span());  // Learned inputs go by it.
}

SampledBatch ReadSample(const Graph& dataset, const BatchSpec& spec, ByteStream& in,
                        BufferManager& memory) {
  ScratchAttachment attachment;
  attachment.stream = &in;
  SampledBatch sample = BatchCodec(dataset, spec, BatchCodec::Form::kBySource)
                            .Read(attachment, memory, memory.limit());
  sample.frontier = memory.AllocateArray<NodeId>(sample.normalisers.size(), "sampled nodes");
  in.Read(std::as_writable_bytes(sample.frontier.span()));
  return sample;
}

}  // namespace sluice
