// The step for code that takes rows: a batch at a time if it is row-wise, or else all at once.

#include <arrow/api.h>

#include <mutex>
#include <set>

#include "core/limits.h"
#include "hosts/job.h"
#include "parcels/parcel_records.h"
#include "rows/code/code.h"
#include "rows/formats/conform.h"
#include "rows/side_input.h"
#include "steps/host_step.h"

namespace headrace {
namespace {

constexpr std::chrono::seconds kTimeForBatch(30);

using Files = std::vector<std::pair<std::string, const File*>>;

/// What the step's workers share.
class RowsCall {
 public:
  RowsCall(std::shared_ptr<Code> code, const Options& options,
           std::vector<std::unique_ptr<SideInput>> inputs)
      : code_(std::move(code)), watch_(code_->Watch()), inputs_(std::move(inputs)) {
    const bool is_rowwise = options.Boolean("rowwise");
    if (!options.Has("timeout")) watch_.time_limit = is_rowwise ? kTimeForBatch : kNoTimeLimit;
    if (!options.Has("memory_limit") && !is_rowwise) watch_.memory_limit = AmpleMemory();
    if (const Json names = code_->setup().settings.value("fields", Json()); names.is_array())
      named_columns_ = names.get<std::set<std::string>>();
  }

  const std::shared_ptr<Code>& code() const { return code_; }

  /// The fast path: the code only reads and sets the columns that it names, so it needs no others.
  bool is_narrow() const { return named_columns_.has_value(); }

  Result<Records> Narrowed(const BatchPtr& rows) const {
    if (!named_columns_ || rows->num_columns() == 0) return ToRecords(rows);
    std::vector<int> named;
    for (int i = 0; i < rows->num_columns(); ++i) {
      if (named_columns_->contains(rows->column_name(i))) named.push_back(i);
    }
    // A frame with no column has no length.
    if (named.empty()) named.push_back(0);
    HR_ASSIGN(BatchPtr narrow, FromArrow(rows->SelectColumns(named)));
    return ToRecords(std::move(narrow));
  }

  BatchPtr RowsOf(const ParcelReader::Item& made, const arrow::Schema& given) const {
    const BatchPtr& rows = made.records.rows->batch();
    return code_->Says("blurs_types") ? RestoreTypes(rows, given) : rows;
  }

  /// Runs the code on the first `size` bytes of `rows`, again whenever it asks for that and
  /// `retries` remain. Its output goes to `output`, or with none stays in the host's staging file.
  Result<JobAnswer> Run(HiredHost& host, const File& rows, uint64_t size, File* output,
                        uint64_t retries, const Pulse& pulse) {
    HR_TRY(ReadInputs());
    Json request{{"do", "rows"}, {"spools", output != nullptr}, {"inputs", {{kMainInput, size}}}};
    Files files{{fmt::format("input {}", kMainInput), &rows}};
    for (size_t i = 0; i < inputs_.size(); ++i) {
      request["inputs"][inputs_[i]->name()] = input_rows_[i].size();
      files.emplace_back("input " + inputs_[i]->name(), &input_rows_[i].file());
    }
    if (output != nullptr) files.emplace_back("output", output);
    bool holds_input = false;
    for (uint64_t tried = 0;; ++tried) {
      if (output != nullptr) {
        HR_ASSIGN(*output, File::Temporary());
      }
      HR_TRY(host.Begin(request, files));
      HR_ASSIGN(JobAnswer answer, host.AwaitJob(watch_, "on these rows", pulse));
      answer.holds_input = holds_input = holds_input || answer.holds_input;
      if (!answer.wants_retry || tried == retries) return answer;
      HR_TRY(WaitToRetry(tried, pulse));
    }
  }

 private:
  Status ReadInputs() {
    const std::scoped_lock lock(mutex_);
    while (input_rows_.size() < inputs_.size()) {
      HR_ASSIGN(File file, File::Temporary());
      ParcelFile rows(std::move(file));
      HR_TRY(inputs_[input_rows_.size()]->Read(
          [&](const BatchPtr& batch) { return rows.Append(ToRecords(batch)); }));
      input_rows_.push_back(std::move(rows));
    }
    return {};
  }

  std::shared_ptr<Code> code_;
  HostWatch watch_;
  std::optional<std::set<std::string>> named_columns_;
  std::vector<std::unique_ptr<SideInput>> inputs_;
  std::mutex mutex_;  // Guards, until they have all been read:
  std::vector<ParcelFile> input_rows_;
};

Result<SchemaPtr> UnifyOrExplain(const SchemaPtr& earlier, const SchemaPtr& later) {
  Result<SchemaPtr> both = earlier ? Unify(earlier, later) : later;
  if (both.ok()) return both;
  return Failed("the frames that the code gave do not match: {}", both.error().message)
      .Hint("cast the column in the code");
}

/// `rows` with the columns of `made` in place of those of the same names, or after them.
Result<BatchPtr> WithColumns(const arrow::RecordBatch& rows, const arrow::RecordBatch& made) {
  if (made.num_rows() != rows.num_rows()) return Failed("the code has changed the number of rows");
  arrow::FieldVector fields = rows.schema()->fields();
  arrow::ArrayVector columns = rows.columns();
  for (int i = 0; i < made.num_columns(); ++i) {
    const int known = rows.schema()->GetFieldIndex(made.column_name(i));
    (known < 0 ? fields.emplace_back() : fields[known]) = made.schema()->field(i);
    (known < 0 ? columns.emplace_back() : columns[known]) = made.column(i);
  }
  return arrow::RecordBatch::Make(arrow::schema(std::move(fields)), rows.num_rows(),
                                  std::move(columns));
}

class BatchWorker final : public StepWorker {
 public:
  explicit BatchWorker(RowsCall& call) : call_(call) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& pulse) override {
    const arrow::RecordBatch& batch = *input.rows->batch();
    parts_.clear();
    int64_t first = 0;
    do {
      // More would be several frames, in which untouched columns are not recognised.
      const int64_t count = std::min<int64_t>(kBatchRecords, batch.num_rows() - first);
      HR_TRY(RunOrHalve(batch, first, count, call_.code()->setup().retries, output, pulse));
      first += count;
    } while (first < batch.num_rows());
    if (parts_.empty()) return {};
    HR_ASSIGN(BatchPtr joined, JoinParts());
    output.records = ToRecords(std::move(joined));
    return {};
  }

 private:
  /// Halves a range on which the code fails, until the rows at fault are alone.
  Status RunOrHalve(const arrow::RecordBatch& batch, int64_t first, int64_t count, uint64_t retries,
                    StepOutput& output, const Pulse& pulse) {
    HR_ASSIGN(std::optional<Error> error,
              Run(batch.Slice(first, count), first, retries, output, pulse));
    if (error && count > 1) {
      HR_TRY(RunOrHalve(batch, first, count / 2, 0, output, pulse));
      return RunOrHalve(batch, first + (count / 2), count - (count / 2), 0, output, pulse);
    }
    output.done = first + count;
    if (!error) return {};
    if (count == 1) output.failures.push_back({static_cast<uint32_t>(first), std::move(*error)});
    return pulse();
  }

  /// Returns how the code failed, if it did.
  Result<std::optional<Error>> Run(const BatchPtr& rows, int64_t first, uint64_t retries,
                                   StepOutput& output, const Pulse& pulse) {
    if (!input_) {
      HR_ASSIGN(File file, File::InMemory("shared memory"));
      HR_ASSIGN(input_, SharedBuffer::Map(std::move(file), 0));
    }
    HR_ASSIGN(const Records given, call_.Narrowed(rows));
    ParcelWriter parcel(*input_, nullptr);
    HR_TRY(AddRecords(given, parcel));
    HiredHost host(call_.code(), HiredHost::Term::kBrief);
    HR_ASSIGN(JobAnswer answer,
              call_.Run(host, input_->file(), parcel.size(), nullptr, retries, pulse));
    if (answer.holds_input) input_.reset();
    if (answer.error) return answer.error;
    HR_TRY(Collect(*rows, given, host.staging(), answer.size, first, output));
    return std::nullopt;
  }

  Status Collect(const arrow::RecordBatch& rows, const Records& given, const File& parcel,
                 uint64_t size, int64_t first, StepOutput& output) {
    const uint64_t count = given.size();
    uint64_t made = 0;
    bool has_same_rows = call_.is_narrow();
    for (ParcelReader reader(parcel, given.rows.get()); !reader.is_at(size);) {
      HR_ASSIGN(const ParcelReader::Item item, reader.Next(size, kBatchRecords));
      // Rows made of no rows would have no origin.
      if (!item.records.rows || (count == 0 && item.records.size() > 0)) continue;
      parts_.push_back(call_.RowsOf(item, *given.rows->batch()->schema()));
      made += item.records.size();
      has_same_rows = has_same_rows || item.has_input_column;
      if (call_.is_narrow()) {
        HR_ASSIGN(parts_.back(), WithColumns(rows, *parts_.back()));
      }
    }
    const bool is_one_for_one = has_same_rows && made == count;
    if (made > 0 && count > 1 && !is_one_for_one) output.are_parents_guessed = true;
    const size_t before = output.parents.size();
    output.parents.resize(before + made);
    for (uint64_t row = 0; row < made; ++row)
      output.parents[before + row] = first + (made == count ? row : row * count / made);
    return {};
  }

  Result<BatchPtr> JoinParts() {
    const BatchPtr any = parts_.front();
    std::erase_if(parts_, [](const BatchPtr& part) { return part->num_rows() == 0; });
    if (parts_.size() <= 1) return parts_.empty() ? any : parts_.front();
    SchemaPtr schema;
    for (const BatchPtr& part : parts_) {
      HR_ASSIGN(schema, UnifyOrExplain(schema, part->schema()));
    }
    for (BatchPtr& part : parts_) {
      HR_ASSIGN(part, Conform(part, schema));
    }
    return FromArrow(arrow::ConcatenateRecordBatches(parts_));
  }

  RowsCall& call_;
  /// Not from the pool, since code that keeps a frame keeps this with it.
  std::unique_ptr<SharedBuffer> input_;
  arrow::RecordBatchVector parts_;
};

class SetWorker final : public StepWorker {
 public:
  explicit SetWorker(RowsCall& call) : call_(call) {}

  Status Process(const Records& input, StepOutput& output, const Pulse& /*pulse*/) override {
    output.done = input.size();
    if (input.size() == 0 && input.rows->batch()->num_columns() == 0) return {};
    given_ = input.rows->batch()->schema();
    HR_TRY(Spool(input, whole_));
    if (!call_.is_narrow() || input.size() == 0) return {};
    HR_ASSIGN(const Records narrow, call_.Narrowed(input.rows->batch()));
    return Spool(narrow, narrow_);
  }

  Result<std::optional<Records>> Drain(const Pulse& pulse) override {
    // Another lane may ask before the run has stopped, and must report the same cause.
    if (whole_ && !std::exchange(is_called_, true)) failure_ = Call(pulse);
    HR_TRY(failure_);
    if (reader_.is_at(size_)) return std::nullopt;
    HR_ASSIGN(BatchPtr rows, whole_reader_ ? NextWidened() : NextMade(kBatchRecords));
    return std::optional(ToRecords(std::move(rows)));
  }

 private:
  static Status Spool(const Records& rows, std::optional<ParcelFile>& parcel) {
    if (!parcel) {
      HR_ASSIGN(File file, File::Temporary());
      parcel.emplace(std::move(file));
    }
    return parcel->Append(rows);
  }

  Status Call(const Pulse& pulse) {
    const ParcelFile& input = narrow_ ? *narrow_ : *whole_;
    HiredHost host(call_.code());
    HR_ASSIGN(JobAnswer answer, call_.Run(host, input.file(), input.size(), &output_,
                                          call_.code()->setup().retries, pulse));
    if (answer.error) {
      answer.error->message =
          fmt::format("{} failed: {}", call_.code()->name(), answer.error->message);
      return *answer.error;
    }
    size_ = answer.size;
    if (narrow_) whole_reader_.emplace(whole_->file());
    return UnifyFrames();
  }

  Result<BatchPtr> NextMade(size_t max_rows) {
    HR_ASSIGN(const ParcelReader::Item item, reader_.Next(size_, max_rows));
    const BatchPtr made = call_.RowsOf(item, *given_);
    return schema_ ? Conform(made, schema_) : made;
  }

  /// The next batch of the input, with the columns that the code has set.
  Result<BatchPtr> NextWidened() {
    HR_ASSIGN(const ParcelReader::Item whole, whole_reader_->Next(whole_->size(), kBatchRecords));
    arrow::RecordBatchVector parts;
    for (size_t left = whole.records.size(); left > 0 && !reader_.is_at(size_);
         left -= parts.back()->num_rows()) {
      HR_ASSIGN(parts.emplace_back(), NextMade(left));
    }
    if (parts.empty()) return NextWidened();
    HR_ASSIGN(const BatchPtr made, parts.size() == 1
                                       ? Result<BatchPtr>(parts.front())
                                       : FromArrow(arrow::ConcatenateRecordBatches(parts)));
    return WithColumns(*whole.records.rows->batch(), *made);
  }

  /// Code that yields several frames may give each other types.
  Status UnifyFrames() {
    size_t schemas = 0;
    for (uint64_t offset = 0; offset < size_;) {
      HR_ASSIGN(const Section section, ReadSection(output_, offset, size_));
      schemas += section.kind == SectionKind::kSchema ? 1 : 0;
    }
    for (ParcelReader reader(output_); schemas > 1 && !reader.is_at(size_);) {
      HR_ASSIGN(const ParcelReader::Item item, reader.Next(size_, kBatchRecords));
      HR_ASSIGN(schema_, UnifyOrExplain(schema_, call_.RowsOf(item, *given_)->schema()));
    }
    return {};
  }

  RowsCall& call_;
  SchemaPtr given_;
  std::optional<ParcelFile> whole_;
  /// On the fast path: what the code is given, while the other columns wait in `whole_`.
  std::optional<ParcelFile> narrow_;
  std::optional<ParcelReader> whole_reader_;
  bool is_called_ = false;
  Status failure_;
  File output_;
  uint64_t size_ = 0;
  ParcelReader reader_{output_};
  SchemaPtr schema_;
};

class CodeOnRowsStep final : public CodeStep {
 public:
  CodeOnRowsStep(const std::shared_ptr<Code>& code, const Options& options,
                 std::vector<std::unique_ptr<SideInput>> inputs)
      : CodeStep(code),
        is_rowwise_(options.Boolean("rowwise")),
        call_(code, options, std::move(inputs)) {}

  Shape input_shape() const override { return Shape::kRows; }
  bool is_set_wide() const override { return !is_rowwise_; }
  bool has_steady_schema() const override { return !is_rowwise_; }

  std::vector<std::string> Describe() const override {
    std::vector<std::string> lines = CodeStep::Describe();
    lines.emplace_back(is_rowwise_ ? "treats each row alone, as `rowwise` declares"
                                   : "sees all the rows together, since it is not `rowwise`");
    return lines;
  }

  Result<std::unique_ptr<StepWorker>> NewWorker() override {
    if (!is_rowwise_) return std::make_unique<SetWorker>(call_);
    return std::make_unique<BatchWorker>(call_);
  }

 private:
  bool is_rowwise_;
  RowsCall call_;
};

}  // namespace

Result<std::unique_ptr<Step>> NewCodeOnRowsStep(const std::shared_ptr<Code>& code,
                                                const Options& options) {
  HR_ASSIGN(auto inputs, OpenSideInputs(options));
  return std::make_unique<CodeOnRowsStep>(code, options, std::move(inputs));
}

}  // namespace headrace
