#include "engine/infer/column_regression.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "engine/table/vectors.h"
#include "storage/base/keyed_random.h"
#include "storage/format/block_stream.h"

namespace sluice {
namespace {

constexpr uint64_t kTermBuckets = 1024;
constexpr double kRidge = 4;  // A term that few rows have is shrunk as if this many more had zeros.
// The sample is as large as this many multiplications allow.
constexpr uint64_t kMostFittingWork = uint64_t{1} << 32;

uint64_t MostTerms(const NodeSet& set) {
  return std::min<uint64_t>(kTermBuckets, 1 + (2 * CellsOf(set.fields)));
}

// Calls add(key, value) for each term of one field.
template <typename Add>
void AddTermsOfField(const Field& field, std::span<const uint32_t> cells, const Add& add) {
  switch (field.encoding) {
    case ColumnEncoding::kCategory:
    case ColumnEncoding::kHash:
      return add(cells[0], 1);
    case ColumnEncoding::kText: {
      const std::span words(reinterpret_cast<const uint16_t*>(cells.data()), 2 * cells.size());
      const auto count = static_cast<size_t>(std::ranges::find(words, 0) - words.begin());
      for (const uint16_t word : words.first(count))
        add(word, 1 / std::sqrt(static_cast<float>(count)));
      return;
    }
    case ColumnEncoding::kVector: {
      float square = 0;
      for (const uint32_t cell : cells)
        square += std::bit_cast<float>(cell) * std::bit_cast<float>(cell);
      for (uint32_t i = 0; std::isnormal(square) && i < cells.size(); ++i)
        add(i, std::bit_cast<float>(cells[i]) / std::sqrt(square));
      return;
    }
    case ColumnEncoding::kDate: {
      const float day = std::bit_cast<float>(cells[0]);
      return add(std::bit_cast<uint32_t>(std::floor(day / 365.25F)), 1);
    }
    default:
      return add(cells[0] >> 23, 1);
  }
}

}  // namespace

uint64_t ColumnRegression::Footprint(const NodeSet& set, uint32_t dim) {
  return ChargeFor<uint32_t>(CellsOf(set.fields)) + ChargeFor<float>(kTermBuckets) +
         ChargeFor<Term>(kTermBuckets) + ChargeFor<double>(kTermBuckets * dim) +
         ChargeFor<double>(kTermBuckets * kTermBuckets) + ChargeFor<float>(dim) +
         (2 * LatestRows::Footprint(set)) + ByteStream::Footprint(kLeastStreamBuffer);
}

ColumnRegression::ColumnRegression(const Resources& resources, const NodeSet& set, NodeId first,
                                   const BlockFile& vectors, uint32_t dim)
    : set_(set),
      dim_(dim),
      cells_(resources.memory.AllocateArray<uint32_t>(CellsOf(set.fields), "columns")),
      buckets_(resources.memory.AllocateArray<float>(kTermBuckets, "columns")),
      terms_(resources.memory.AllocateArray<Term>(kTermBuckets, "columns")),
      weights_(resources.memory.AllocateArray<double>(kTermBuckets * dim, "columns")),
      rows_(resources.memory, set) {
  const auto products =
      resources.memory.AllocateArray<double>(kTermBuckets * kTermBuckets, "columns");
  std::ranges::fill(products, 0);
  std::ranges::fill(weights_, 0);
  const auto vector = resources.memory.AllocateArray<float>(dim, "columns");
  const uint64_t work = kTermBuckets + (MostTerms(set) * (MostTerms(set) + dim));
  const uint64_t stride = CeilDiv(set.count, kMostFittingWork / work);
  const auto stream = StreamOf(resources.memory, vectors, kLeastStreamBuffer);
  LatestRows rows(resources.memory, set);
  for (NodeId node = 0; node < set.count; node += stride) {
    resources.monitor.CheckStop();
    stream->Skip(((first + node) * dim * sizeof(float)) - stream->position());
    stream->Read(std::as_writable_bytes(vector.span()));
    if (IsZero(vector.span())) continue;
    const std::span<const Term> terms = TermsOf(rows, node);
    for (size_t i = 0; i < terms.size(); ++i) {
      const auto [bucket, value] = terms[i];
      for (const Term& other : terms.first(i + 1))
        products[(bucket * kTermBuckets) + other.bucket] += value * other.value;
      for (size_t c = 0; c < dim; ++c) weights_[(size_t{bucket} * dim) + c] += value * vector[c];
    }
  }
  Solve(products.span());
}

// The terms ascend by bucket. The first is a constant.
std::span<const ColumnRegression::Term> ColumnRegression::TermsOf(LatestRows& rows, NodeId node) {
  rows.Read(node, std::as_writable_bytes(cells_.span()));
  std::ranges::fill(buckets_, 0.0F);
  buckets_[0] = 1;
  size_t cell = 0;
  for (const Field& field : set_.fields) {
    const RandomKey of_field(cell);
    AddTermsOfField(
        field, cells_.span().subspan(cell, field.width), [&](uint32_t key, float value) {
          const uint64_t hash = of_field.With(key).bits();
          buckets_[1 + ((hash / 2) % (kTermBuckets - 1))] += hash % 2 == 0 ? value : -value;
        });
    cell += field.width;
  }
  size_t count = 0;
  for (uint32_t bucket = 0; bucket < kTermBuckets; ++bucket) {
    if (buckets_[bucket] != 0) terms_[count++] = {bucket, buckets_[bucket]};
  }
  return terms_.span().first(count);
}

// Solves the normal equations by Cholesky's method, from the lower triangle of `products`.
void ColumnRegression::Solve(std::span<double> products) {
  const auto row = [&](size_t i) { return &products[i * kTermBuckets]; };
  for (size_t i = 0; i < kTermBuckets; ++i) {
    row(i)[i] += kRidge;
    for (size_t j = 0; j <= i; ++j) {
      const double left = row(i)[j] - std::inner_product(row(i), row(i) + j, row(j), 0.0);
      row(i)[j] = j == i ? std::sqrt(left) : left / row(j)[j];
    }
  }
  const auto eliminate = [&](size_t i, size_t known, double factor) {
    for (size_t c = 0; factor != 0 && c < dim_; ++c)
      weights_[(i * dim_) + c] -= factor * weights_[(known * dim_) + c];
  };
  const auto divide = [&](size_t i) {
    for (double& weight : weights_.span().subspan(i * dim_, dim_)) weight /= row(i)[i];
  };
  for (size_t i = 0; i < kTermBuckets; ++i) {
    for (size_t j = 0; j < i; ++j) eliminate(i, j, row(i)[j]);
    divide(i);
  }
  for (size_t i = kTermBuckets; i-- > 0;) {
    for (size_t j = i + 1; j < kTermBuckets; ++j) eliminate(i, j, row(j)[i]);
    divide(i);
  }
}

void ColumnRegression::Predict(NodeId node, std::span<float> vector) {
  std::ranges::fill(vector, 0.0F);
  for (const auto& [bucket, value] : TermsOf(rows_, node)) {
    for (size_t c = 0; c < dim_; ++c)
      vector[c] += static_cast<float>(value * weights_[(size_t{bucket} * dim_) + c]);
  }
}

}  // namespace sluice
