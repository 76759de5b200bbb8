#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include "storage/base/concatenation.h"
#include "storage/ids/id_dictionary.h"
#include "storage/ids/stored_ids.h"
#include "storage/input/cell.h"

namespace sluice {

// Collects the ids of an import as one sequence, and then turns them into nodes. While the ids are
// integers they are only noted down, because they may be rows, or be dense enough to number with a
// bitmap. Anything else goes to an IdDictionary. Every route gives the same nodes.
class IdMapper {
 public:
  // The mapper takes `memory` bytes, at least kLeastDictionaryMemory, if it needs them.
  IdMapper(const Resources& resources, uint64_t memory);

  // Appends `ids`, which are integers or text. The calls that declare come before those that do
  // not.
  void Add(const Concatenation<const Cell>& ids, bool declares);
  void Add(std::span<const Cell> ids, bool declares) { Add(Concatenation(ids), declares); }
  // The largest id, if all have been integers of no sign.
  std::optional<uint64_t> largest() const;

  // Call one of the three Map functions, once. Here id `first` + i is node i, and any other id is
  // unknown.
  void MapToRows(uint64_t first, uint64_t nodes, const NodeSink& sink);
  // Gives `writer` each distinct id, or only those that were declared; the others are then unknown.
  // Returns how many were not declared.
  uint64_t MapToOrdinals(IdWriter& writer, bool only_declared, const NodeSink& sink);
  // Asks `assign`, as IdDictionary::Finish does.
  void Map(const IdDictionary::Assign& assign, const NodeSink& sink,
           NodeOrder order = NodeOrder::kAny);

 private:
  void NoteIntegers(const Concatenation<const Cell>& ids, uint64_t largest);
  template <typename Visit>
  void ReplayIntegers(const Visit& visit);
  template <typename Translate>
  void TranslateIntegers(const Translate& translate, const NodeSink& sink);
  IdDictionary& dictionary();

  Resources resources_;
  uint64_t memory_;
  uint64_t buffer_bytes_;
  size_t batch_;           // How many integers are translated at a time.
  uint64_t declared_ = 0;  // How many ids at the start of the sequence were declared.
  uint64_t largest_ = 0;
  // The integers are noted in four bytes each until one needs more, and from then on in eight.
  uint64_t narrow_ = 0;  // How many are noted in four bytes.
  std::unique_ptr<BlockFileWriter> integer_writer_;
  std::unique_ptr<BlockFile> integers_;
  std::unique_ptr<IdDictionary> dictionary_;
};

}  // namespace sluice
