#include <arrow/api.h>
#include <arrow/array/concatenate.h>

#include <numeric>
#include <unordered_map>

#include "core/text.h"
#include "rows/builtins/nested.h"
#include "tables/merge.h"

namespace headrace::tables {
namespace {

constexpr uint32_t kAbsent = KeyIndex::kAbsent;

/// Gives some winners, in one column, the values of other changes or of rows in files.
class Inheritance {
 public:
  Inheritance(const Changes& changes, int column)
      : changes_(changes), column_(column), sources_(changes.rows->num_rows()) {
    std::iota(sources_.begin(), sources_.end(), 0);
  }

  void FromChange(uint32_t heir, uint32_t change) { sources_[heir] = change; }
  /// From the row that has the key of `change`, if there is one.
  void FromTable(uint32_t heir, uint32_t change) {
    heirs_.emplace(changes_.WinnerOf(changes_.keys[change]), heir);
  }

  Result<BatchPtr> Apply(const MergeTarget& target, const std::vector<FileHits>& located) {
    const auto& field = changes_.rows->schema()->field(column_);
    arrow::ArrayVector values{changes_.rows->column(column_)};
    auto next = static_cast<uint32_t>(sources_.size());
    for (const FileHits& file : located) {
      std::vector<Hit> hits = file.hits;
      std::erase_if(hits, [&](const Hit& hit) { return !heirs_.contains(hit.change); });
      if (hits.empty()) continue;
      auto hit = hits.begin();
      uint32_t first_row = 0;
      HR_TRY(target.cache.Read(
          target.staging.log(), target.layout, *file.file, arrow::schema({field}),
          [&](const BatchPtr& batch) -> Status {
            std::vector<uint32_t> rows;
            for (; hit != hits.end() && hit->row < first_row + batch->num_rows(); ++hit, ++next) {
              rows.push_back(hit->row - first_row);
              for (auto [heir, end] = heirs_.equal_range(hit->change); heir != end; ++heir)
                sources_[heir->second] = next;
            }
            first_row += batch->num_rows();
            HR_ASSIGN(values.emplace_back(), TakeRows(*batch->column(0), rows));
            return {};
          }));
    }
    HR_ASSIGN(const ArrayPtr all, FromArrow(arrow::Concatenate(values)));
    HR_ASSIGN(const ArrayPtr column, TakeRows(*all, sources_));
    return FromArrow(changes_.rows->SetColumn(column_, field, column));
  }

 private:
  const Changes& changes_;
  int column_;
  std::vector<uint32_t> sources_;
  /// By the winner that replaces the row.
  std::unordered_multimap<uint32_t, uint32_t> heirs_;
};

std::vector<std::string_view> UnchangedIn(const Changes& changes, uint32_t row) {
  if (changes.unchanged().IsNull(row)) return {};
  const std::string_view names = changes.unchanged().GetView(row);
  return Split(names.substr(0, names.size() - 1), '\0');
}

/// Follows a change back through those that left the column alone.
void TraceUnchanged(const Changes& changes, uint32_t heir, std::string_view name,
                    Inheritance& inheritance) {
  uint32_t change = heir;
  while (changes.is_delete(change) || std::ranges::count(UnchangedIn(changes, change), name) > 0) {
    // An update of the key is a delete and then an insert, at one position.
    const bool has_new_key = change > 0 && !changes.is_delete(change) &&
                             changes.is_delete(change - 1) &&
                             changes.arrival(change - 1) == changes.arrival(change);
    const uint32_t earlier = has_new_key ? change - 1 : changes.beaten[change];
    if (earlier == kAbsent) {
      inheritance.FromTable(heir, change);
      return;
    }
    change = earlier;
  }
  inheritance.FromChange(heir, change);
}

Status KeepUnchanged(const MergeTarget& target, const std::vector<FileHits>& located,
                     Changes& changes) {
  std::map<std::string_view, Inheritance> columns;
  for (const uint32_t winner : changes.winners) {
    for (const std::string_view name : UnchangedIn(changes, winner)) {
      const int column = changes.rows->schema()->GetFieldIndex(std::string(name));
      TraceUnchanged(changes, winner, name,
                     columns.try_emplace(name, changes, column).first->second);
    }
  }
  for (auto& [name, inheritance] : columns) {
    HR_ASSIGN(changes.rows, inheritance.Apply(target, located));
  }
  return {};
}

Status KeepAudit(const MergeTarget& target, const std::vector<FileHits>& located,
                 Changes& changes) {
  const SchemaPtr schema = changes.rows->schema();
  Inheritance created(changes, schema->GetFieldIndex(target.audit.created));
  std::vector<uint32_t> is_update(changes.rows->num_rows());
  for (const FileHits& file : located) {
    for (const Hit& hit : file.hits) {
      if (hit.change == kAbsent) continue;
      created.FromTable(hit.change, hit.change);
      is_update[hit.change] = 1;
    }
  }
  HR_ASSIGN(changes.rows, created.Apply(target, located));
  if (target.audit.status.empty()) return {};
  arrow::StringBuilder flags;
  HR_TRY(FromArrow(flags.AppendValues({"I", "U"})));
  HR_ASSIGN(const ArrayPtr both, FromArrow(flags.Finish()));
  HR_ASSIGN(const ArrayPtr column, TakeRows(*both, is_update));
  const int status = schema->GetFieldIndex(target.audit.status);
  HR_ASSIGN(changes.rows,
            FromArrow(changes.rows->SetColumn(status, schema->field(status), column)));
  return {};
}

}  // namespace

Status Inherit(const MergeTarget& target, const std::vector<FileHits>& located, Changes& changes) {
  if (changes.unchanged().null_count() < changes.rows->num_rows())
    HR_TRY(KeepUnchanged(target, located, changes));
  const bool has_audit = changes.rows->schema()->GetFieldIndex(target.audit.created) >= 0;
  return has_audit && !located.empty() ? KeepAudit(target, located, changes) : Status();
}

}  // namespace headrace::tables
