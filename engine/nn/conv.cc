#include "engine/nn/conv.h"

#include <fmt/format.h>

#include <utility>

namespace sluice {

Scope Scope::SplitBy(Range columns) const {
  Scope split = *this;
  split.columns_ = columns;
  return split;
}

Value Scope::operator[](TensorId id) const {
  if (id == TensorList::kNone) return {};
  const TensorSpec& spec = tensors_.specs()[id];
  const size_t rows = spec.shape.size() == 2 ? spec.shape[0] : 1;
  const size_t columns = spec.floats.size() / rows;
  Value value = Value::Of(rows, Columns::Of(weights_ + spec.floats.begin, columns));
  if (gradient_ != nullptr) {
    value.gradient = std::make_shared<Gradient>(
        Gradient{rows,
                 columns,
                 {reinterpret_cast<std::byte*>(gradient_ + spec.floats.begin)},
                 std::vector(columns, true)});
  }
  return value;
}

Value Scope::Partition(TensorId id) const {
  const Value whole = (*this)[id];
  return !columns_ || whole.empty() ? whole : whole.SliceColumns(*columns_);
}

Head Conv::Outputs() const {
  const Projection projection = Transform();
  Head head{{projection.weights, projection.root_weights}, projection.bias};
  std::erase(head.weights, TensorList::kNone);
  return head;
}

TensorId ConvSpec::Add(std::string_view name, std::vector<int64_t> shape, Initial initial) const {
  return tensors.Add(fmt::format("convs.{}.{}", index, name), std::move(shape), initial);
}

std::unique_ptr<Conv> MakeConv(const ConvSpec& spec) {
  if (const auto& layer = spec.options.experimental_layer) return MakeExperimental(spec, *layer);
  switch (spec.options.kind) {
    case ModelKind::kSage:
      return MakeConvOf<ModelKind::kSage>(spec);
    case ModelKind::kGcn:
      return spec.relations > 0 ? MakeRgcn(spec) : MakeConvOf<ModelKind::kGcn>(spec);
    case ModelKind::kGat:
      return MakeConvOf<ModelKind::kGat>(spec);
    case ModelKind::kGin:
      return MakeConvOf<ModelKind::kGin>(spec);
    case ModelKind::kSgc:
      return MakeConvOf<ModelKind::kSgc>(spec);
    case ModelKind::kLightGcn:
      return MakeConvOf<ModelKind::kLightGcn>(spec);
    case ModelKind::kNone:
    case ModelKind::kHistory:  // It has no layers: see history_weights.h.
      break;
  }
  return MakeConvOf<ModelKind::kNone>(spec);
}

}  // namespace sluice
