#include "authoring/record_pairing.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>

#include "authoring/record_diff.h"

namespace headrace::authoring {
namespace {

using Texts = std::span<const std::string_view>;
/// One for each record. They only choose partners, which are then compared in full.
using Hashes = std::vector<uint64_t>;

/// The values of one field, or of several together.
struct Column {
  /// Before and after.
  std::array<Hashes, 2> sides;
  /// Values that are on both sides.
  size_t shared = 0;
  /// Records that have the value of an earlier one on their side.
  size_t repeats = 0;

  void Measure() {
    std::array<Hashes, 2> sorted = sides;
    for (Hashes& side : sorted) std::ranges::sort(side);
    Hashes common;
    std::ranges::set_intersection(sorted[0], sorted[1], std::back_inserter(common));
    shared = common.size();
    for (Hashes& side : sorted) repeats += std::ranges::unique(side).size();
  }

  bool is_mostly_kept() const { return 2 * shared >= std::min(sides[0].size(), sides[1].size()); }
};

/// The fields of the first record.
std::vector<Column> ColumnsOf(std::array<Texts, 2> sides, std::span<const std::string> ignored) {
  constexpr size_t kMaxColumns = 100;
  std::vector<std::string> names;
  for (const auto& field : IdentitiesOfFields(sides[0].front(), ignored)) {
    if (names.size() < kMaxColumns) names.push_back(field.first);
  }
  std::vector<Column> columns(names.size());
  for (size_t side = 0; side < sides.size(); ++side) {
    for (const std::string_view record : sides[side]) {
      auto fields = IdentitiesOfFields(record, ignored);
      for (size_t i = 0; i < names.size(); ++i)
        columns[i].sides[side].push_back(std::hash<std::string>()(fields[names[i]]));
    }
  }
  for (Column& column : columns) column.Measure();
  return columns;
}

Column Combine(const Column& first, const Column& second) {
  constexpr uint64_t kOddFactor = 0x9E3779B97F4A7C15;
  Column both{first.sides};
  for (size_t side = 0; side < both.sides.size(); ++side) {
    for (size_t i = 0; i < both.sides[side].size(); ++i)
      both.sides[side][i] = (both.sides[side][i] * kOddFactor) + second.sides[side][i];
  }
  both.Measure();
  return both;
}

/// Takes the steadiest fields until they tell the records apart.
std::optional<Column> FindKey(std::vector<Column> columns) {
  const size_t fields = columns.size();
  std::erase_if(columns, [](const Column& column) { return !column.is_mostly_kept(); });
  std::ranges::stable_sort(columns, [](const Column& left, const Column& right) {
    return left.shared != right.shared ? left.shared > right.shared : left.repeats < right.repeats;
  });
  std::optional<Column> key;
  size_t used = 0;
  for (const Column& column : columns) {
    if (column.repeats == 0 && fields > 1) return column;
    Column wider = key ? Combine(*key, column) : column;
    if (!wider.is_mostly_kept() || (key && wider.repeats == key->repeats)) continue;
    key = std::move(wider);
    // A key of all the fields would leave nothing that could be said to have changed.
    if (++used < fields && key->repeats == 0) return key;
  }
  return std::nullopt;
}

class Pairing {
 public:
  Pairing(size_t olds, size_t news) : partners(olds, kNoPartner), is_taken_(news) {}

  /// Pairs the free records that have equal values, which the functions give by index.
  template <typename OldValue, typename NewValue>
  void Match(const OldValue& old_value, const NewValue& new_value) {
    auto news = FreeNews(new_value);
    for (const auto& [value, old] : FreeOlds(old_value)) {
      const auto equal = news.lower_bound(value);
      if (equal != news.end() && equal->first == value) Join(old, news.extract(equal).mapped());
    }
  }

  void MatchInOrder(Texts before, Texts after) {
    const auto olds = FreeOlds([&](size_t i) { return before[i]; });
    const auto news = FreeNews([&](size_t i) { return after[i]; });
    auto fresh = news.begin();
    for (auto old = olds.begin(); old != olds.end() && fresh != news.end(); ++old, ++fresh)
      Join(old->second, fresh->second);
  }

  bool is_done() const { return pairs_ == std::min(partners.size(), is_taken_.size()); }

  std::vector<size_t> partners;

 private:
  template <typename Value>
  using ByValue = std::multimap<std::invoke_result_t<Value, size_t>, size_t>;

  template <typename Value>
  ByValue<Value> FreeOlds(const Value& value) const {
    ByValue<Value> free;
    for (size_t i = 0; i < partners.size(); ++i) {
      if (partners[i] == kNoPartner) free.emplace(value(i), i);
    }
    return free;
  }

  template <typename Value>
  ByValue<Value> FreeNews(const Value& value) const {
    ByValue<Value> free;
    for (size_t i = 0; i < is_taken_.size(); ++i) {
      if (!is_taken_[i]) free.emplace(value(i), i);
    }
    return free;
  }

  void Join(size_t old, size_t fresh) {
    partners[old] = fresh;
    is_taken_[fresh] = true;
    ++pairs_;
  }

  std::vector<bool> is_taken_;
  size_t pairs_ = 0;
};

}  // namespace

std::vector<size_t> PairRecords(Texts before, Texts after, std::span<const std::string> ignored) {
  Pairing pairing(before.size(), after.size());
  pairing.Match([&](size_t i) { return IdentityOf(before[i], ignored); },
                [&](size_t i) { return IdentityOf(after[i], ignored); });
  if (pairing.is_done()) return std::move(pairing.partners);
  if (const std::optional<Column> key = FindKey(ColumnsOf({before, after}, ignored))) {
    pairing.Match([&](size_t i) { return key->sides[0][i]; },
                  [&](size_t i) { return key->sides[1][i]; });
  } else {
    pairing.MatchInOrder(before, after);
  }
  return std::move(pairing.partners);
}

}  // namespace headrace::authoring
