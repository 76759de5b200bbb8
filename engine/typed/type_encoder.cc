#include "engine/typed/type_encoder.h"

#include <algorithm>
#include <utility>

#include "engine/typed/sparse_ops.h"

namespace sluice {
namespace {

// A small table where a device's kernels can read it: in place, or for a GPU in a copy.
template <typename T>
class DeviceTable {
 public:
  DeviceTable(Device& device, const std::vector<T>& values) : data_(values.data()) {
    if (device.on_host() || values.empty()) return;
    copy_ = device.Allocate(values.size() * sizeof(T), "the encoders");
    device.Write(copy_.data, std::as_bytes(std::span(values)));
    data_ = reinterpret_cast<const T*>(copy_.data);
  }

  const T* data() const { return data_; }

 private:
  const T* data_;
  DeviceBuffer copy_;
};

portable::NumberField NumberFieldOf(const FieldEncoder& field, uint32_t cell) {
  return {.cell = cell,
          .width = field.width,
          .log = field.encoding == ColumnEncoding::kLog ? 1U : 0U,
          .centre = field.centre,
          .scale = 1 / field.unit};
}

}  // namespace

TypeEncoder::TypeEncoder(const Spec& spec, const BoundSet& bound, TensorList& tensors)
    : cells_(bound.cells) {
  for (size_t i = 0; i < spec.fields.size(); ++i) {
    const FieldEncoder& field = spec.fields[i];
    if (field.coded()) {
      AddCodeField(field, bound.first_cells[i]);
    } else {
      number_fields_.push_back(NumberFieldOf(field, bound.first_cells[i]));
      numbers_ += field.width + 1;
    }
  }
  if (spec.weight != nullptr) {
    weight_field_.push_back(NumberFieldOf(*spec.weight, 0));
    numbers_ += 2;
  }
  numbers_ = std::max(numbers_, 1U);

  // Embeddings start as the weights of one-hot columns would.
  const Initial initial = Initial::Linear(numbers_ + embedding_rows_);
  weights_ = tensors.Add(spec.name + ".lin.weight", {spec.width, numbers_}, initial);
  bias_ = tensors.Add(spec.name + ".lin.bias", {spec.width}, initial);
  if (embedding_rows_ > 0) {
    embeddings_ =
        tensors.Add(spec.name + ".embedding.weight", {embedding_rows_, spec.width}, initial);
  }
  if (spec.learned_nodes == 0) return;
  // Learned inputs start at zero, and so stay there for a node that training never samples.
  learned_ = tensors.Add(spec.name + ".learned.weight",
                         {static_cast<int64_t>(spec.learned_nodes), spec.learned_dim}, {});
  learned_weights_ = tensors.Add(spec.name + ".lin_learned.weight", {spec.width, spec.learned_dim},
                                 Initial::Linear(spec.learned_dim));
}

void TypeEncoder::AddCodeField(const FieldEncoder& field, uint32_t cell) {
  const uint32_t words = field.encoding == ColumnEncoding::kText ? 2 * field.width : 0;
  code_fields_.push_back({.cell = cell,
                          .words = words,
                          .first_row = embedding_rows_,
                          .buckets = field.buckets,
                          .first_code = static_cast<uint32_t>(vocabularies_.size()),
                          .codes = static_cast<uint32_t>(field.vocabulary.size())});
  vocabularies_.insert(vocabularies_.end(), field.vocabulary.begin(), field.vocabulary.end());
  code_entries_ += std::max(words, 1U);
  embedding_rows_ += field.rows();
}

Value TypeEncoder::Numbers(Tape& tape, const RawRows& rows) const {
  Device& device = tape.device();
  Value numbers = tape.NewValue(rows.count, numbers_, false);
  if (!number_fields_.empty() || weight_field_.empty()) {
    const DeviceTable fields(device, number_fields_);
    device.Run(portable::EncodeNumbers{rows.count, rows.cells, cells_, fields.data(),
                                       number_fields_.size(), numbers.floats()});
  }
  if (!weight_field_.empty()) {
    const DeviceTable field(device, weight_field_);
    device.Run(portable::EncodeNumbers{rows.count, reinterpret_cast<const uint32_t*>(rows.weights),
                                       1, field.data(), 1, numbers.floats().From(numbers_ - 2)});
  }
  return numbers;
}

Value TypeEncoder::LearnedInputs(const Scope& scope, const RawRows& rows) const {
  Device& device = scope.tape().device();
  const Value table = scope[learned_];
  const DeviceBuffer buffer = device.Allocate(rows.count * sizeof(uint32_t), "activations");
  auto* const indices = reinterpret_cast<uint32_t*>(buffer.data);
  device.Run(portable::EncodeNodes{rows.count, rows.nodes, table.rows, indices});
  return SparseProductOf(
      scope.tape(), {.matrix = {.lists = rows.count, .indices = indices}, .owned = buffer}, table);
}

void TypeEncoder::AddEmbeddings(const Scope& scope, const RawRows& rows, const Value& out) const {
  Tape& tape = scope.tape();
  Device& device = tape.device();
  const size_t entries = rows.count * code_entries_;
  SparseOperand lookup{.weights = tape.NewValue(entries, 1, false),
                       .owned = device.Allocate(entries * sizeof(uint32_t), "activations")};
  auto* const indices = reinterpret_cast<uint32_t*>(lookup.owned.data);
  lookup.matrix = {.lists = rows.count, .width = code_entries_, .indices = indices};
  const DeviceTable fields(device, code_fields_);
  const DeviceTable vocabularies(device, vocabularies_);
  device.Run(portable::EncodeCodes{rows.count, rows.cells, cells_, fields.data(),
                                   code_fields_.size(), vocabularies.data(), code_entries_, indices,
                                   lookup.weights.floats().data});
  AddSparseProduct(tape, lookup, scope[embeddings_], out);
}

Value TypeEncoder::Run(const Scope& scope, const RawRows& rows) const {
  Tape& tape = scope.tape();
  Affine affine{.input = Numbers(tape, rows), .weights = scope[weights_], .bias = scope[bias_]};
  if (learned_ != TensorList::kNone) {
    // The input that has a gradient goes first.
    affine.root_input = std::exchange(affine.input, LearnedInputs(scope, rows));
    affine.root_weights = std::exchange(affine.weights, scope[learned_weights_]);
  }
  if (embeddings_ != TensorList::kNone) {
    affine = {.input = tape.Evaluate(affine)};
    AddEmbeddings(scope, rows, affine.input);
  }
  return tape.Evaluate(affine, {.relu = true});
}

}  // namespace sluice
