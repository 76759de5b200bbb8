#include "engine/typed/relation_conv.h"

#include <fmt/format.h>

#include <cmath>

#include "engine/typed/sparse_ops.h"

namespace sluice {
namespace {

// One over each scale of age, in days: 10 minutes, 3 hours, a day, a week, a month, a quarter, a
// year and 5 years.
constexpr std::array<float, kAgeFeatures> kAgeRates = {
    144, 8, 1, 1.0F / 7, 1.0F / 30, 1.0F / 90, 1.0F / 365, 1.0F / 1825};

}  // namespace

Value AgeFeatures(Tape& tape, size_t count, const float* ages) {
  Value out = tape.NewValue(count, kAgeFeatures, false);
  tape.device().Run(portable::EncodeAges{{.lists = count}, ages, nullptr, kAgeRates, out.floats()});
  return out;
}

RelationConv::RelationConv(const Spec& spec, const EdgeEncoder& type, TensorList& tensors)
    : timed_(type.timed),
      single_(type.single),
      width_(spec.width),
      heads_(type.single ? 0 : spec.heads),
      basis_(spec.basis) {
  const auto add = [&](std::string_view list, std::string_view name, std::vector<int64_t> shape,
                       Initial initial) {
    return tensors.Add(fmt::format("{}.{}.{}{}", spec.layer, list, spec.index, name),
                       std::move(shape), initial);
  };
  if (basis_ != TensorList::kNone) {
    // A mixture starts with the variance of one of the basis's matrices.
    const int64_t bases = tensors.specs()[basis_].shape[0];
    weights_ = add("comp", "", {bases, 1}, {std::sqrt(3 / static_cast<double>(bases))});
  } else {
    weights_ = add("convs", heads_ > 0 ? ".lin.weight" : ".lin_l.weight", {width_, width_},
                   Initial::Linear(width_));
  }
  if (single_) return;
  const uint32_t context = (timed_ ? kAgeFeatures : 0) + 1;
  context_weights_ = add("contexts", ".weight", {width_, context}, Initial::Linear(width_));
  if (heads_ == 0) return;
  const std::vector<int64_t> shape = {1, heads_, width_ / heads_};
  const Initial initial = Initial::Glorot(heads_, width_ / heads_);
  as_source_ = add("convs", ".att_src", shape, initial);
  as_destination_ = add("convs", ".att_dst", shape, initial);
  if (!timed_) return;
  age_weights_ = add("convs", ".lin_edge.weight", {width_, kAgeFeatures},
                     Initial::Glorot(width_, kAgeFeatures));
  as_edge_ = add("convs", ".att_edge", shape, initial);
}

Value RelationConv::Weights(const Scope& scope) const {
  if (basis_ == TensorList::kNone) return scope[weights_];
  const Value basis = scope[basis_];
  const SparseOperand mixture{.matrix = {.lists = 1, .width = basis.rows},
                              .weights = scope[weights_]};
  return Reshaped(scope.tape(), SparseProductOf(scope.tape(), mixture, basis), width_);
}

Value RelationConv::Context(Tape& tape, const TypedBlock& block) const {
  const size_t lists = block.destinations.size();
  Value out = tape.NewValue(lists, (timed_ ? kAgeFeatures : 0) + 1, false);
  tape.device().Run(portable::EncodeAges{{.lists = lists, .indptr = block.indptr.placed()},
                                         timed_ ? block.ages.placed() : nullptr,
                                         block.degrees.placed(),
                                         kAgeRates,
                                         out.floats()});
  return out;
}

// A logit is linear in the rows, so it needs no projection of them. See portable::FoldAttention.
Value RelationConv::Attention(const Scope& scope, const TypedBlock& block, const Value& sources,
                              const uint32_t* indices, const Value& roots) const {
  Tape& tape = scope.tape();
  const size_t edges = block.indices.size();
  const Range as_source{0, heads_};
  const Range as_destination{heads_, 2 * uint64_t{heads_}};
  const Value folded =
      tape.FoldAttention(scope[weights_], scope[as_source_], scope[as_destination_], heads_);
  const Value of_edge = SparseProductOf(tape, SparseOperand::Choosing(edges, indices),
                                        tape.Evaluate({sources, folded}).SliceColumns(as_source));
  if (timed_) {
    const Value for_ages =
        tape.FoldAttention(scope[age_weights_], scope[as_edge_], scope[as_edge_], heads_);
    const Value of_age = tape.Evaluate({AgeFeatures(tape, edges, block.ages.placed()), for_ages});
    AddSparseProduct(tape, SparseOperand::Choosing(edges, nullptr), of_age.SliceColumns(as_source),
                     of_edge);
  }
  const Value of_destination = SparseProductOf(
      tape, SparseOperand::Choosing(block.destinations.size(), block.destinations.placed()),
      tape.Evaluate({roots, folded}).SliceColumns(as_destination));
  return SparseSoftmaxOf(tape, block.indptr.placed(), of_edge, of_destination);
}

void RelationConv::AddTo(const Scope& scope, const TypedBlock& block, const Operands& operands,
                         const Value& out) const {
  Tape& tape = scope.tape();
  const size_t lists = block.destinations.size();
  Value sources = operands.sources;
  const uint32_t* indices = block.indices.placed();
  if (!operands.edges.empty()) {
    sources = SparseProductOf(tape, SparseOperand::Choosing(operands.edges.rows, indices), sources);
    AddSparseProduct(tape, SparseOperand::Choosing(sources.rows, nullptr), operands.edges, sources);
    indices = nullptr;
  }
  SparseOperand into{.matrix = {.lists = lists, .rows = block.destinations.placed()}};
  if (single_) {
    // Many destinations share a source, so the sources are projected first.
    into.matrix.indices = indices;
    AddSparseProduct(tape, into, tape.Evaluate({sources, Weights(scope)}), out);
    return;
  }

  SparseOperand aggregate{
      .matrix = {
          .lists = lists, .indptr = block.indptr.placed(), .indices = indices, .mean = true}};
  if (heads_ > 0) aggregate.weights = Attention(scope, block, sources, indices, operands.roots);
  Affine message{.input = SparseProductOf(tape, aggregate, sources), .weights = Weights(scope)};
  if (heads_ > 1) {
    message.heads = heads_;
    message.addend = tape.Evaluate({Context(tape, block), scope[context_weights_]});
  } else {
    message.root_input = Context(tape, block);
    message.root_weights = scope[context_weights_];
  }
  AddSparseProduct(tape, into, tape.Evaluate(message), out);
}

}  // namespace sluice
