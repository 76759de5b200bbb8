// The encoder of one type's nodes or edges, from raw cells to the model's width:
//
//   relu(linear(numbers) + the embeddings of the codes + linear(learned input))
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "engine/nn/conv.h"
#include "engine/typed/encoders.h"

namespace sluice {

// Some nodes or edges of one type, on a device.
struct RawRows {
  size_t count = 0;
  const uint32_t* cells = nullptr;
  const NodeId* nodes = nullptr;   // For nodes: their numbers.
  const float* weights = nullptr;  // For edges: their weights.
};

class TypeEncoder {
 public:
  struct Spec {
    std::string name;  // The prefix of the tensors' names.
    std::span<const FieldEncoder> fields;
    const FieldEncoder* weight = nullptr;  // If set, the weights are read as one more field.
    uint64_t learned_nodes = 0;
    uint32_t learned_dim = 0;
    uint32_t width = 0;  // The width of the result.
  };

  // Adds the encoder's tensors to `tensors`. `bound` says where a row of cells has the fields.
  TypeEncoder(const Spec& spec, const BoundSet& bound, TensorList& tensors);

  Value Run(const Scope& scope, const RawRows& rows) const;

 private:
  void AddCodeField(const FieldEncoder& field, uint32_t cell);
  Value Numbers(Tape& tape, const RawRows& rows) const;
  Value LearnedInputs(const Scope& scope, const RawRows& rows) const;
  void AddEmbeddings(const Scope& scope, const RawRows& rows, const Value& out) const;

  uint32_t cells_;  // The cells in a row.
  std::vector<portable::NumberField> number_fields_;
  std::vector<portable::NumberField> weight_field_;  // One field, or none.
  uint32_t numbers_ = 0;                             // The numbers that the fields give.
  std::vector<portable::CodeField> code_fields_;
  std::vector<uint32_t> vocabularies_;
  uint32_t code_entries_ = 0;  // The most embeddings that a row adds up.
  uint32_t embedding_rows_ = 0;

  TensorId weights_ = TensorList::kNone;
  TensorId bias_ = TensorList::kNone;
  TensorId embeddings_ = TensorList::kNone;
  TensorId learned_ = TensorList::kNone;
  TensorId learned_weights_ = TensorList::kNone;
};

}  // namespace sluice
