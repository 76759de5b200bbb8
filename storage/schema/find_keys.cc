#include "storage/schema/find_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <unordered_map>
#include <utility>

#include "storage/input/column_names.h"
#include "storage/schema/table_reader.h"

namespace sluice {
namespace {

constexpr double kLeastShareIfNamed = 0.5;
constexpr double kLeastShareIfUnnamed = 0.99;
constexpr double kChanceOfNoAccident = 1e-6;
// Fewer distinct values than this are a category's, unless they match a table's ids.
constexpr size_t kLeastImpliedIds = 10;
// Nouns for a kind of thing that is often one end of a table of pairs.
constexpr std::string_view kKindsOfThing =
    " user customer client member visitor account item product article movie book song track sku "
    "asin isbn stock ";
// Nouns for a part that a thing plays. The words for an edge's two ends are such nouns too.
constexpr std::string_view kRoles = " friend followee followed parent child caller callee payee ";

// The ways to name one row of a table: "categories" gives "category", "dim_user" gives "user".
std::vector<std::string> NounsOf(std::string_view table) {
  std::vector<std::string> words = WordsOf(table);
  if (words.size() > 1 && IsAmong(words[0], " dim fact fct stg tbl raw "))
    words.erase(words.begin());
  std::string name;
  for (const std::string& word : words) name += word;
  std::vector<std::string> nouns = {name};
  if (name.ends_with("ies")) nouns.push_back(name.substr(0, name.size() - 3) + "y");
  if (name.ends_with("es")) nouns.push_back(name.substr(0, name.size() - 2));
  if (name.ends_with("s")) nouns.push_back(name.substr(0, name.size() - 1));
  if (name == "people") nouns.emplace_back("person");
  return nouns;
}

bool IsKeyWord(std::string_view word) { return IsAmong(word, " id key uuid guid pk sk code "); }

// Whether `column` is "user", "user_id" or "buyerUserId", for the table "users".
bool IsNamedFor(std::string_view column, std::string_view table, bool exactly) {
  std::vector<std::string> words = WordsOf(column);
  if (words.size() > 1 && IsKeyWord(words.back())) words.pop_back();
  const std::vector<std::string> nouns = NounsOf(table);
  std::string tail;
  for (size_t i = words.size(); i-- > 0;) {
    tail.insert(0, words[i]);
    if (exactly && i > 0) continue;
    const auto is_tail = [&](const std::string& noun) {
      return tail == noun || tail == noun + "id";
    };
    if (std::ranges::any_of(nouns, is_tail)) return true;
  }
  return false;
}

bool LooksLikeKey(std::string_view column) {
  const std::vector<std::string> words = WordsOf(column);
  return EndsInId(column) ||
         (!words.empty() && IsKeyWord(words.back()) && words.back() != "code") ||
         Means(column, Meaning::kSource) || Means(column, Meaning::kDestination);
}

// What a key's name says that it identifies: "user" for "userId" and "user2". Empty for a name that
// gives only a role, such as "src" or "friend_id".
std::string NounOfKey(std::string_view column) {
  std::vector<std::string> words = WordsOf(column);
  for (std::string& word : words) word.erase(word.find_last_not_of("0123456789") + 1);
  std::erase_if(words, [](const std::string& word) { return word.empty() || IsKeyWord(word); });
  const auto is_role = [](const std::string& word) {
    return !IsAmong(word, kKindsOfThing) &&
           (IsAmong(word, kRoles) || Means(word, Meaning::kSource) ||
            Means(word, Meaning::kDestination));
  };
  std::erase_if(words, is_role);
  return words.empty() ? "" : words.back();
}

std::string PluralOf(const std::string& noun) {
  if (noun.empty()) return "nodes";
  const bool consonant_y = noun.ends_with('y') && noun.find_last_of("aeiou") + 2 != noun.size();
  if (consonant_y) return noun.substr(0, noun.size() - 1) + "ies";
  return noun + (noun.ends_with('s') ? "es" : "s");
}

class KeyFinder {
 public:
  KeyFinder(const Resources& resources, std::span<const TableProfile> tables)
      : resources_(resources), tables_(tables), keys_(tables.size()), loose_keys_(tables.size()) {}

  std::vector<TableKeys> Find() {
    for (size_t table = 0; table < tables_.size(); ++table) ChooseId(table);
    MatchSamples();
    for (size_t table = 0; table < tables_.size(); ++table) ChooseReferences(table);
    for (size_t table = 0; table < tables_.size(); ++table) ImplyTypes(table);
    return std::move(keys_);
  }

 private:
  // A column whose sampled values are among a table's ids.
  struct Match {
    size_t table = 0;
    double share = 0;  // The share of the sampled values that are.
  };
  using Place = std::pair<size_t, size_t>;  // A table and one of its columns.

  const ColumnProfile& IdOf(size_t table) const {
    return tables_[table].columns[keys_[table].id.value_or(0)];
  }

  // How well a column's name suits the ids of its table. 0 if it does not.
  int RankAsId(const TableProfile& table, size_t column) const {
    const std::string& name = table.columns[column].name;
    if (IsNamedFor(name, table.name, /*exactly=*/true) && LooksLikeKey(name)) return 4;
    if (IsKeyWord(PlainName(name)) && PlainName(name) != "code") return 4;
    const auto names_other = [&](const TableProfile& other) {
      return &other != &table && IsNamedFor(name, other.name, /*exactly=*/false);
    };
    if (IsIndexHeader(name) || std::ranges::any_of(tables_, names_other)) return 0;
    if (IsNamedFor(name, table.name, /*exactly=*/true)) return 3;
    const bool first = column == 0 || (column == 1 && IsIndexHeader(table.columns[0].name));
    if (!first || Means(name, Meaning::kSource)) return 0;
    return EndsInId(name) ? 2 : 1;
  }

  void ChooseId(size_t index) {
    const TableProfile& table = tables_[index];
    int best = 0;
    for (size_t column = 0; column < table.columns.size(); ++column) {
      const int rank = table.columns[column].may_be_key ? RankAsId(table, column) : 0;
      if (rank <= best || (rank < 4 && !table.columns[column].unique())) continue;
      best = rank;
      keys_[index].id = column;
    }
    if (best == 1)
      keys_[index].doubts.push_back(
          fmt::format("{} is the id only for being first and unique", Quote(IdOf(index).name)));
    if (best > 0 && !IdOf(index).unique()) {
      keys_[index].doubts.push_back(
          fmt::format("the id {} is repeated or missing in some rows; see --duplicate-nodes",
                      Quote(IdOf(index).name)));
    }
  }

  // Streams each table's ids past the sampled values of all the columns.
  void MatchSamples() {
    struct Holders {
      std::vector<Place> places;
      size_t last_table = SIZE_MAX;  // The table among whose ids the value was last found.
    };
    std::unordered_map<uint64_t, Holders> sampled;
    for (size_t table = 0; table < tables_.size(); ++table) {
      for (size_t column = 0; column < tables_[table].columns.size(); ++column) {
        const ColumnProfile& profile = tables_[table].columns[column];
        if (!profile.may_be_key || keys_[table].id == column) continue;
        for (const auto& [hash, count] : profile.sample.counts())
          sampled[hash].places.emplace_back(table, column);
      }
    }
    for (size_t table = 0; table < tables_.size(); ++table) {
      const std::optional<size_t> id = keys_[table].id;
      if (!id) continue;
      DataCheck uncounted;
      TableReader reader(resources_, tables_[table].file, uncounted, "ids");
      reader.Select({&*id, 1});
      std::map<Place, double> found;
      for (CellBatch batch = reader.Next(); batch.rows() > 0; batch = reader.Next()) {
        for (size_t row = 0; row < batch.rows(); ++row) {
          const auto value = sampled.find(KeyHashOf(batch.row(row)[*id]));
          if (value == sampled.end() || std::exchange(value->second.last_table, table) == table)
            continue;
          for (const Place& place : value->second.places) ++found[place];
        }
      }
      for (const auto& [place, count] : found) {
        const size_t size = tables_[place.first].columns[place.second].sample.counts().size();
        matches_[place].push_back({table, count / static_cast<double>(size)});
      }
    }
  }

  bool IsNamedForIds(const std::string& column, size_t table) const {
    const std::string id = PlainName(IdOf(table).name);
    return IsNamedFor(column, tables_[table].name, /*exactly=*/false) ||
           (!IsKeyWord(id) && PlainName(column) == id) ||
           (!IsKeyWord(id) && LooksLikeKey(column) && PlainName(column).ends_with(id));
  }

  // Whether a column's values could all be among a table's ids by accident.
  bool MayBeAccident(const ColumnProfile& column, size_t table) const {
    const ColumnProfile& ids = IdOf(table);
    if (!ids.whole) return column.sample.counts().size() < 3;
    if (column.most < ids.least + 1000 && ids.least <= 1000) return true;
    const double density = static_cast<double>(tables_[table].rows) / (ids.most - ids.least + 1);
    return density > 0.5 || std::pow(density, column.sample.counts().size()) > kChanceOfNoAccident;
  }

  // Of the tables that hold all of a column's values, the one with the fewest other rows.
  std::optional<size_t> TightestFor(Place place) {
    std::optional<size_t> best;
    for (const Match& match : matches_[place]) {
      if (match.share >= kLeastShareIfUnnamed &&
          (!best || tables_[match.table].rows < tables_[*best].rows)) {
        best = match.table;
      }
    }
    return best;
  }

  std::optional<FoundReference> NamedReference(Place place) {
    const std::string& name = tables_[place.first].columns[place.second].name;
    const auto rank = [&](const Match& match) {
      return std::pair(IsNamedFor(name, tables_[match.table].name, /*exactly=*/true), match.share);
    };
    std::optional<Match> best;
    for (const Match& match : matches_[place]) {
      if (match.share >= kLeastShareIfNamed && IsNamedForIds(name, match.table) &&
          (!best || rank(match) > rank(*best))) {
        best = match;
      }
    }
    if (!best) return std::nullopt;
    // "n_users" counts rows, and a flag may have a table's name.
    const bool counts = PlainName(name).ends_with('s');
    const bool flags = tables_[place.first].columns[place.second].sample.counts().size() < 3;
    if (!LooksLikeKey(name) && (counts || flags)) return std::nullopt;
    FoundReference reference{place.second, best->table};
    if (best->share < 1) {
      reference.doubt =
          fmt::format("about {:.2g}% of the values of {} are not in {}; see --unknown-nodes",
                      100 * (1 - best->share), Quote(name), tables_[best->table].name);
    }
    return reference;
  }

  // Whether a table is about two kinds of thing, although one's ids are all among the other's: as
  // when `userId` is beside `movieId`, and both count from 1.
  bool NamesOtherKind(size_t table, const FoundReference& guess) const {
    return IsAmong(NounOfKey(tables_[table].columns[guess.column].name), kKindsOfThing) &&
           std::ranges::count(keys_[table].references, guess.table, &FoundReference::table) > 0;
  }

  bool IsReferredTo(size_t table) const {
    return std::ranges::any_of(keys_, [&](const TableKeys& keys) {
      return std::ranges::count(keys.references, table, &FoundReference::table) > 0;
    });
  }

  // Whether a key that matches no table may name nodes all the same, rather than classes.
  bool MayImplyType(const TableProfile& table, size_t column) const {
    const ColumnProfile& key = table.columns[column];
    const auto is_source = [](const ColumnProfile& other) {
      return Means(other.name, Meaning::kSource);
    };
    const bool is_target =
        Means(key.name, Meaning::kDestination) && std::ranges::any_of(table.columns, is_source);
    const bool names_class =
        NamesLabel(key.name) || IsAmong(NounOfKey(key.name), " label class category type status ");
    return key.sample.counts().size() >= kLeastImpliedIds && (is_target || !names_class);
  }

  // A table of pairs joins two types even if they have no tables, as a lone file of purchases does.
  void ImplyTypes(size_t index) {
    const TableProfile& table = tables_[index];
    TableKeys& keys = keys_[index];
    std::vector<size_t> ends = loose_keys_[index];
    std::erase_if(ends, [&](size_t column) { return !MayImplyType(table, column); });
    if (keys.references.size() + ends.size() != 2 ||
        (keys.id && (!keys.references.empty() || IsReferredTo(index)))) {
      ends.clear();
    }
    for (const size_t column : loose_keys_[index]) {
      const std::string& name = table.columns[column].name;
      if (std::ranges::count(ends, column) == 0 && EndsInId(name))
        keys.doubts.push_back(Quote(name) + " looks like a key, but no table is named for it");
    }
    // Rows with labels stay nodes, and keep their ids.
    bool labelled = false;
    for (size_t column = 0; column < table.columns.size(); ++column)
      labelled |= std::ranges::count(ends, column) == 0 && NamesLabel(table.columns[column].name);
    if (!ends.empty() && !labelled) keys.row_number = std::exchange(keys.id, std::nullopt);
    for (const size_t column : ends) {
      // A role, such as "friend_id" beside "user_id", is played by the other end's kind of thing.
      const size_t other = column == ends.front() ? ends.back() : ends.front();
      std::string noun = NounOfKey(table.columns[column].name);
      if (noun.empty()) noun = NounOfKey(table.columns[other].name);
      std::string type = PluralOf(noun);
      while (std::ranges::count(tables_, type, &TableProfile::name) > 0) type += "_";
      keys.references.push_back(
          {.column = column,
           .doubt = fmt::format("{} is taken for the ids of {}, a type that has no table; keys "
                                "share their ids only if they name one type",
                                Quote(table.columns[column].name), type),
           .implied_type = type});
    }
    std::ranges::sort(keys.references, {}, &FoundReference::column);
  }

  void ChooseReferences(size_t table) {
    TableKeys& keys = keys_[table];
    std::vector<FoundReference> guesses;
    for (size_t column = 0; column < tables_[table].columns.size(); ++column) {
      const ColumnProfile& profile = tables_[table].columns[column];
      if (!profile.may_be_key || keys.id == column || IsIndexHeader(profile.name)) continue;
      if (std::optional<FoundReference> named = NamedReference({table, column})) {
        keys.references.push_back(*std::move(named));
      } else if (const std::optional<size_t> other = TightestFor({table, column})) {
        const FoundReference guess{column, *other,
                                   fmt::format("{} refers to {} by its values alone",
                                               Quote(profile.name), tables_[*other].name)};
        if (!MayBeAccident(profile, *other)) {
          keys.references.push_back(guess);
        } else if (LooksLikeKey(profile.name)) {
          guesses.push_back(guess);
        }
      } else if (LooksLikeKey(profile.name) || IsAmong(NounOfKey(profile.name), kKindsOfThing)) {
        guesses.push_back({column});
      }
    }
    // A table with no id has a use only as edges or examples, so its likely keys are taken.
    for (const FoundReference& guess : guesses) {
      if (!keys.id && keys.references.size() < 2 && guess.table != FoundReference::kNoTable &&
          !NamesOtherKind(table, guess)) {
        keys.references.push_back(guess);
      } else {
        loose_keys_[table].push_back(guess.column);
      }
    }
    std::ranges::sort(keys.references, {}, &FoundReference::column);
  }

  const Resources& resources_;
  std::span<const TableProfile> tables_;
  std::vector<TableKeys> keys_;
  // For each table, the columns that look like keys and match no table.
  std::vector<std::vector<size_t>> loose_keys_;
  std::map<Place, std::vector<Match>> matches_;
};

}  // namespace

bool NamesLabel(const std::string& column) {
  return Means(column, Meaning::kLabel) ||
         IsAmong(PlainName(column), " fraud isfraud fraudulent churn churned ischurn ");
}

std::vector<TableKeys> FindKeys(const Resources& resources, std::span<const TableProfile> tables) {
  return KeyFinder(resources, tables).Find();
}

}  // namespace sluice
