#include "hosts/job.h"

#include <algorithm>
#include <cstring>
#include <span>

#include "core/limits.h"
#include "hosts/protocol.h"
#include "parcels/parcel_stream.h"

namespace headrace {
namespace {

constexpr std::chrono::milliseconds kTimeBetweenReports(50);

Status Check(ArrowArrayStream& stream, int code) {
  if (code == 0) return {};
  const char* reason = stream.get_last_error(&stream);
  return Failed("cannot read the rows: {}", reason == nullptr ? std::strerror(code) : reason);
}

/// Whether two arrays of one type are the same memory.
bool IsSame(const ArrowSchema& schema, const ArrowArray& a, const ArrowArray& b) {
  if (a.length != b.length || a.offset != b.offset || a.n_buffers != b.n_buffers) return false;
  // A view's last buffer lists the sizes of the others, and is made anew for each export.
  const int64_t buffers = a.n_buffers - (schema.format[0] == 'v' ? 1 : 0);
  if (schema.dictionary != nullptr || !std::equal(a.buffers, a.buffers + buffers, b.buffers))
    return false;
  for (int64_t i = 0; i < schema.n_children; ++i) {
    if (!IsSame(*schema.children[i], *a.children[i], *b.children[i])) return false;
  }
  return true;
}

/// Without this, columns that are equal only in having no memory would pass for the same.
bool HasValues(const ArrowArray& array) {
  return array.n_buffers > 1 ||
         std::ranges::any_of(std::span(array.children, array.n_children),
                             [](const ArrowArray* child) { return HasValues(*child); });
}

/// For each column of `rows`, which column of `given` it is, or -1.
Result<std::vector<int64_t>> FindKept(const ArrowSchema& schema, const ArrowArray& rows,
                                      ArrowArrayStream* given) {
  std::vector<int64_t> kept(schema.n_children, -1);
  if (given == nullptr || rows.offset != 0 || rows.length == 0) return kept;
  ArrowOwner<ArrowSchema> types;
  ArrowOwner<ArrowArray> before;
  HR_TRY(Check(*given, given->get_schema(given, &types)));
  HR_TRY(Check(*given, given->get_next(given, &before)));
  if (before.release == nullptr || before.length != rows.length) return kept;
  const auto type_of = [](const ArrowSchema& column) {
    Json type = SchemaToJson(column);
    type["name"] = column.format;
    return type;
  };
  for (int64_t i = 0; i < schema.n_children; ++i) {
    const ArrowArray& column = *rows.children[i];
    for (int64_t tried = 0; tried < types.n_children && kept[i] < 0; ++tried) {
      const int64_t j = (i + tried) % types.n_children;
      const ArrowArray& old = *before.children[j];
      const bool is_likely = column.n_buffers == old.n_buffers &&
                             (column.n_buffers < 2 || column.buffers[1] == old.buffers[1]);
      if (is_likely && HasValues(column) &&
          type_of(*schema.children[i]) == type_of(*types.children[j]) &&
          IsSame(*schema.children[i], column, old))
        kept[i] = j;
    }
  }
  return kept;
}

}  // namespace

Status JobFiles::Add(const std::string& name, File file) {
  file.set_name(name == "output" ? "a temporary file" : name);
  if (name == "staging") {
    HR_ASSIGN(staging_, SharedBuffer::Map(std::move(file), 0));
  } else {
    files_[name] = std::move(file);
  }
  return {};
}

Job::Job(Json request, const JobFiles& files, const File& socket)
    : request_(std::move(request)),
      files_(files),
      socket_(socket),
      output_(files.staging(), request_.value("spools", false) ? &files.Get("output") : nullptr),
      reports_(request_["do"] == "ingest") {}

Status Job::OpenRows(const std::string& input, ArrowArrayStream& stream) {
  const Json& sizes = request_["inputs"];
  if (!sizes.contains(input)) return Failed("there is no input `{}`", input);
  if (!inputs_.contains(input)) {
    HR_ASSIGN(auto mapped, MapParcel(files_.Get("input " + input), sizes[input]));
    inputs_[input] = std::move(mapped);
  }
  ExportParcel(inputs_[input], stream);
  return {};
}

Result<std::optional<Messages>> Job::ReadMessages(const std::string& input,
                                                  uint64_t& offset) const {
  const uint64_t size = request_["inputs"].value(input, uint64_t{0});
  if (offset >= size) return std::nullopt;
  const File& parcel = files_.Get("input " + input);
  HR_ASSIGN(const Section section, ReadSection(parcel, offset, size));
  if (section.kind != SectionKind::kMessages) return std::nullopt;
  HR_ASSIGN(Messages messages, headrace::ReadMessages(parcel, section));
  return std::optional(std::move(messages));
}

Status Job::AddMessage(std::string_view text, bool is_json) {
  if (text.size() > kMaxRecordBytes) return RecordTooLarge(text.size());
  HR_TRY(output_.AddMessage(text, is_json));
  return Report(/*is_urgent=*/false);
}

Status Job::AddRows(const ArrowSchema& schema, const ArrowArray& rows, ArrowArrayStream* given) {
  if (std::string_view(schema.format) != "+s")
    return Failed("the code gave one column, where a table was expected");
  HR_ASSIGN(const std::vector<int64_t> kept, FindKept(schema, rows, given));
  std::vector<ArrowSchema*> types;
  std::vector<ArrowArray*> columns;
  Json kept_columns = Json::array();
  for (size_t i = 0; i < kept.size(); ++i) {
    if (kept[i] >= 0) {
      kept_columns.push_back({{"at", i}, {"from", kept[i]}, {"name", schema.children[i]->name}});
    } else {
      types.push_back(schema.children[i]);
      columns.push_back(rows.children[i]);
    }
  }
  const ArrowSchema new_schema{
      .format = "+s", .n_children = std::ssize(types), .children = types.data()};
  const ArrowArray new_rows{.length = rows.length,
                            .offset = rows.offset,
                            .n_children = std::ssize(columns),
                            .children = columns.data()};
  Json described = SchemaToJson(new_schema);
  if (!kept_columns.empty()) described["kept"] = std::move(kept_columns);
  HR_TRY(output_.AddSchema(described));
  HR_TRY(output_.AddFrames(new_schema, new_rows));
  return Report(/*is_urgent=*/false);
}

Status Job::AddRows(ArrowArrayStream& rows, ArrowArrayStream* given) {
  ArrowOwner<ArrowSchema> schema;
  HR_TRY(Check(rows, rows.get_schema(&rows, &schema)));
  for (bool is_first = true;; is_first = false) {
    ArrowOwner<ArrowArray> part;
    HR_TRY(Check(rows, rows.get_next(&rows, &part)));
    if (part.release != nullptr) {
      HR_TRY(AddRows(schema, part, is_first ? given : nullptr));
    } else if (is_first) {
      // No rows still tell the columns.
      const SchemaTree plain(SchemaToJson(schema));
      HR_ASSIGN(const auto none, FrameArray::Read(plain.schema(), ""));
      return AddRows(plain.schema(), none->array(), nullptr);
    } else {
      return {};
    }
  }
}

Status Job::AddCursor(std::string_view cursor) {
  HR_TRY(output_.AddText(SectionKind::kCursor, cursor));
  return Report(/*is_urgent=*/true);
}

Status Job::Report(bool is_urgent) {
  if (!reports_) return {};
  const auto now = std::chrono::steady_clock::now();
  if (!is_urgent && now - reported_ < kTimeBetweenReports) return {};
  reported_ = now;
  HR_TRY(output_.Flush());
  const Json answer{{"size", output_.size()}, {"more", true}, {"is_at_cursor", is_urgent}};
  return protocol::Send(socket_, protocol::Type::kAnswer, Dump(answer));
}

Status Job::Finish(const Status& outcome) {
  if (outcome.ok()) HR_TRY(output_.Flush());
  const auto is_held = [](const auto& input) { return input.second.use_count() > 1; };
  Json answer{{"size", output_.size()}, {"holds_input", std::ranges::any_of(inputs_, is_held)}};
  if (!outcome.ok()) answer.update({{"error", outcome.error()}, {"retry", wants_retry_}});
  return protocol::Send(socket_, protocol::Type::kAnswer, Dump(answer));
}

}  // namespace headrace
