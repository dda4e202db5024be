// The part of Catalog that keeps dead letters.

#include <fmt/chrono.h>

#include <chrono>

#include "catalog/sql.h"
#include "core/json.h"
#include "core/text.h"

namespace headrace {
namespace {

constexpr size_t kMaxHeldBytes = size_t{8} << 20;
constexpr size_t kOverflowPartBytes = size_t{8} << 20;

constexpr std::string_view kIdentity = "split, record, output, sinks";
constexpr std::string_view kDetails =
    "split_name, line, stage, step_index, step, code_version, error, failed_at, "
    "input_layout, original_layout, input, original";

size_t SizeOf(const StoredRecord& record) { return record.text.size() + record.layout.size(); }

}  // namespace

Status Catalog::Stage(std::vector<DeadLetter> letters) {
  const std::string now = fmt::format(
      "{:%FT%TZ}", std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now()));
  for (DeadLetter& letter : letters) {
    letter.failed_at = now;
    if (letter.overflow) staged_overflows_.push_back(letter);
    held_bytes_ += sizeof letter + SizeOf(letter.original) +
                   (letter.input ? SizeOf(*letter.input) : 0) + letter.error.message.size();
    held_.push_back(std::move(letter));
  }
  if (held_bytes_ < kMaxHeldBytes) return {};
  return Access([&] {
    SQLite::Transaction transaction(*database_);
    SpillHeldLetters();
    transaction.commit();
    return Status();
  });
}

Status Catalog::Unstage() {
  held_.clear();
  held_bytes_ = 0;
  staged_overflows_.clear();
  return Access([&] {
    database_->exec("DROP TABLE IF EXISTS temp.staged");
    return Status();
  });
}

/// A temporary table is private to this connection, and goes to disk when it is large.
void Catalog::SpillHeldLetters() {
  database_->exec(
      fmt::format("CREATE TEMP TABLE IF NOT EXISTS staged ({}, {})", kIdentity, kDetails));
  auto insert = Query(
      *database_,
      "INSERT INTO staged VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, iif(?, ?, NULL), ?)");
  // Many letters share a layout, which can be far larger than they are.
  const auto layout_id = [&](const StoredRecord& record) {
    return record.layout.empty()
               ? ""
               : staged_layouts_.try_emplace(Fingerprint(record.layout), record.layout)
                     .first->first;
  };
  const StoredRecord none;
  for (const DeadLetter& letter : std::exchange(held_, {})) {
    const StoredRecord& input = letter.input ? *letter.input : none;
    Bind(insert, letter.split, letter.origin.record, letter.output, Dump(letter.sinks),
         letter.split_name, letter.origin.line, letter.stage, letter.step_index, letter.step,
         letter.code_version, Dump(letter.error), letter.failed_at, layout_id(input),
         layout_id(letter.original), letter.input.has_value(), Blob{input.text},
         Blob{letter.original.text})
        .exec();
  }
  held_bytes_ = 0;
}

/// A record that has failed again renews its letter. Those that were tried and not renewed go.
Status Catalog::SettleLetters(const Decision& decision) {
  SpillHeldLetters();
  std::string renewed;
  for (const std::string_view column : Split(kDetails, ','))
    renewed += fmt::format(", {0} = excluded.{0}", Trim(column));
  Query(*database_,
        fmt::format("INSERT INTO dead_letters (pipeline, commit_id, {}, {}) SELECT ?1, ?2, * FROM "
                    "staged WHERE true ORDER BY rowid"
                    " ON CONFLICT DO UPDATE SET attempts = attempts + 1, commit_id = ?2{}",
                    kIdentity, kDetails, renewed),
        decision.pipeline, decision.id)
      .exec();
  database_->exec("DELETE FROM staged");
  for (const auto& [id, layout] : std::exchange(staged_layouts_, {})) {
    Query(*database_, "INSERT OR IGNORE INTO layouts VALUES (?, ?)", id, Blob{layout}).exec();
  }
  for (const DeadLetter& letter : std::exchange(staged_overflows_, {}))
    HR_TRY(StoreOverflow(decision.pipeline, letter));

  // A file's letter can have become that of its first record.
  Query(*database_,
        "DELETE FROM overflows WHERE letter IN (SELECT id FROM dead_letters"
        " WHERE pipeline = ? AND commit_id = ? AND stage <> ?)",
        decision.pipeline, decision.id, DeadLetter::Stage::kSource)
      .exec();

  auto settle_range = Query(*database_,
                            "DELETE FROM dead_letters WHERE pipeline = ? AND split = ?"
                            " AND record > ? AND record <= ? AND commit_id < ?");
  for (const auto& [split, move] : decision.covered) {
    Bind(settle_range, decision.pipeline, split, move.from.records, move.to.records, decision.id)
        .exec();
  }
  auto settle = Query(*database_, "DELETE FROM dead_letters WHERE id = ? AND commit_id < ?");
  for (const int64_t id : decision.replayed) Bind(settle, id, decision.id).exec();
  return {};
}

Status Catalog::StoreOverflow(int64_t pipeline, const DeadLetter& letter) {
  auto found = Query(
      *database_,
      fmt::format("SELECT id FROM dead_letters WHERE (pipeline, {}) = (?, ?, ?, ?, ?)", kIdentity),
      pipeline, letter.split, letter.origin.record, letter.output, Dump(letter.sinks));
  found.executeStep();
  const int64_t id = found.getColumn(0);
  Query(*database_, "DELETE FROM overflows WHERE letter = ?", id).exec();
  auto insert = Query(*database_, "INSERT INTO overflows VALUES (?, ?, ?)");
  std::string part(kOverflowPartBytes, '\0');
  for (size_t offset = 0;;) {
    HR_ASSIGN(const size_t size, letter.overflow->ReadAt(part, offset));
    if (size == 0) return {};
    Bind(insert, id, offset, Blob{{part.data(), size}}).exec();
    offset += size;
  }
}

Result<std::vector<int64_t>> Catalog::FindLetters(const LetterFilter& filter) {
  return Access([&]() -> Result<std::vector<int64_t>> {
    auto row = Query(
        *database_,
        "SELECT id FROM dead_letters WHERE ?1 IN (0, pipeline)"
        " AND (?2 = '[]' OR id IN (SELECT value FROM json_each(?2)))"
        " ORDER BY pipeline, min(id) OVER (PARTITION BY pipeline, split), record, output, sinks",
        filter.pipeline.value_or(0), Dump(filter.ids));
    std::vector<int64_t> ids;
    while (row.executeStep()) ids.push_back(row.getColumn(0));
    return ids;
  });
}

Status Catalog::ReadLetters(std::span<const int64_t> ids,
                            const std::function<Status(DeadLetter&)>& take) {
  return Access([&]() -> Status {
    auto row =
        Query(*database_,
              "SELECT *, (SELECT sum(length(bytes)) FROM overflows WHERE letter = id) AS overflow,"
              " (SELECT layout FROM layouts WHERE layouts.id = input_layout) AS input_reading,"
              " (SELECT layout FROM layouts WHERE layouts.id = original_layout) AS original_reading"
              " FROM dead_letters WHERE id = ?");
    for (const int64_t id : ids) {
      if (!Bind(row, id).executeStep()) continue;
      const auto text = [&](const char* column) { return row.getColumn(column).getString(); };
      const auto number = [&](const char* column) {
        return static_cast<uint64_t>(row.getColumn(column).getInt64());
      };
      DeadLetter letter{
          .split = text("split"),
          .origin = {number("record"), number("line")},
          .output = text("output"),
          .sinks = Json::parse(text("sinks")),
          .split_name = text("split_name"),
          .stage = static_cast<DeadLetter::Stage>(number("stage")),
          .step_index = number("step_index"),
          .step = text("step"),
          .code_version = text("code_version"),
          .error = Json::parse(text("error")),
          .original = {text("original"), text("original_reading")},
          .input = row.getColumn("input").isNull()
                       ? std::nullopt
                       : std::optional(StoredRecord{text("input"), text("input_reading")}),
          .id = id,
          .pipeline = row.getColumn("pipeline"),
          .attempts = number("attempts"),
          .failed_at = text("failed_at"),
          .overflow_bytes = number("overflow"),
      };
      // Whoever takes it may be slow, such as a pager, and must not keep writers waiting.
      row.reset();
      HR_TRY(take(letter));
    }
    return {};
  });
}

Status Catalog::ReadOriginal(const DeadLetter& letter,
                             const std::function<Status(std::string_view)>& take) {
  if (letter.overflow_bytes == 0) return take(letter.original.text);
  return Access([&]() -> Status {
    auto row =
        Query(*database_, "SELECT bytes FROM overflows WHERE letter = ? ORDER BY part", letter.id);
    while (row.executeStep()) HR_TRY(take(row.getColumn(0).getString()));
    return {};
  });
}

Status Catalog::Discard(const std::vector<int64_t>& ids) {
  return Access([&] {
    Query(*database_, "DELETE FROM dead_letters WHERE id IN (SELECT value FROM json_each(?))",
          Dump(ids))
        .exec();
    return Status();
  });
}

}  // namespace headrace
