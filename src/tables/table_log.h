#pragma once

// What the copy-on-write core asks of Hudi, Delta and Iceberg: their metadata, and no more.

#include <map>

#include "core/json.h"
#include "core/options.h"
#include "rows/arrow_rows.h"
#include "storage/store.h"

namespace headrace::tables {

/// In a field's metadata, where the format numbers its fields. Parquet's writer stores it.
inline constexpr std::string_view kFieldIdKey = "PARQUET:field_id";
/// There too, if a file without ids may call the field something else: a JSON list of its names.
inline constexpr std::string_view kStoredNamesKey = "headrace.stored_names";

/// A partition's value or a column's bound: null, a boolean, text, or a whole number. A date is
/// days since 1970, and a timestamp microseconds.
using Value = Json;

/// Of a top-level scalar column other than bytes. A bound is null if it is not known. One that is
/// known need not be tight, but is never wrong. A decimal's is unscaled, and a float's ignores NaN.
struct ColumnStats {
  Value min{};
  Value max{};
  /// Negative if it is not known.
  int64_t nulls = -1;
};

struct DataFile {
  /// Within the table's store or, for a file elsewhere, a URL or an absolute path. Not escaped.
  std::string path;
  /// One for each PartitionField, or none for a file from when the table had other partitions.
  std::vector<Value> partition{};
  /// Negative if it is not known.
  int64_t rows = -1;
  int64_t bytes = 0;
  /// By the column's present name.
  std::map<std::string, ColumnStats> stats{};
  /// Whatever else the format needs to know of the file. The core keeps it and never reads it.
  Json extra{};
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ColumnStats, min, max, nulls)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(DataFile, path, partition, rows, bytes, stats, extra)

using FilePtr = std::shared_ptr<const DataFile>;

struct PartitionField {
  std::string column;
  /// Empty for the column's own value. Others, such as Iceberg's `day`, are the format's business.
  std::string transform{};

  bool operator==(const PartitionField&) const = default;
};

/// What a table is, apart from its files.
struct TableLayout {
  /// The columns that readers see, partition columns included, in the types of PlainSchema. A
  /// field that must have a value is not nullable.
  SchemaPtr schema{};
  std::vector<PartitionField> partitions{};
  /// For the formats that record them.
  std::vector<std::string> key{};
  std::string order_by{};
};

/// The table as one commit left it.
struct Snapshot {
  /// As people know it: a version, an instant or a snapshot id. Empty if there is no table yet.
  std::string commit{};
  TableLayout layout{};
  /// The live files, by path.
  std::map<std::string, FilePtr> files{};
  /// The last Change::note, however many commits other programs have made since, or 0.
  int64_t note = 0;

  bool exists() const { return !commit.empty(); }
};

enum class Operation : uint8_t {
  kAppend,  ///< Removes no file.
  kUpsert,  ///< Each file that is added is new, or has the remaining rows of one that is removed.
  kOverwrite,  ///< Removes every file. Its layout need have nothing in common with the last.
  kCompact,    ///< Changes no row.
  kRestore,    ///< As kOverwrite, to an earlier layout, and may keep files or add old ones again.
};

struct Change {
  Operation operation = Operation::kAppend;
  /// From Reserve.
  std::string ticket{};
  /// The table's from now on. Its schema is the present one, an earlier one, or comes from Adopt.
  TableLayout layout{};
  std::vector<FilePtr> added{};
  std::vector<FilePtr> removed{};
  /// Positive and ascending. It names the file that has our checkpoint: see notes.h.
  int64_t note = 0;
};

struct CommitRecord {
  std::string commit;
  Instant time{};
  /// In the format's own word.
  std::string operation{};
  // Each is negative if it is not recorded.
  int64_t files_added = -1;
  int64_t files_removed = -1;
  int64_t rows_added = -1;
};

/// A data file that is about to be written.
struct NewFile {
  const TableLayout& layout;
  const std::string& ticket;
  const std::vector<Value>& partition;
  /// Where the core would put it: empty, or such as `day=2027-01-02/`, escaped as Hive does.
  const std::string& folder;
  /// In an upsert, the file whose remaining rows it takes over, if any.
  const DataFile* replaces = nullptr;
};

/// One table's metadata. Its const methods and NameFile can be called from many threads at once,
/// but only one thread calls the others, and none meanwhile. Errors leave out the table's name.
class TableLog {
 public:
  virtual ~TableLog() = default;

  /// Catches up with the newest commit, at a cost that follows what is new. Changes nothing. Fails,
  /// naming the feature, on a table that we could misread.
  virtual Status Refresh() = 0;

  // All the rest follow a Refresh.

  virtual const Snapshot& current() const = 0;
  /// Where the table is, or is going to be.
  virtual const std::shared_ptr<Store>& store() const = 0;
  /// Fails if there is no such commit, or no longer.
  virtual Result<Snapshot> At(const std::string& commit) = 0;
  /// The commits that are retained, oldest first.
  virtual Result<std::vector<CommitRecord>> History() = 0;

  // The format's rules:

  /// Fails, naming the feature, if this operation would break a rule of the table. Changes nothing.
  virtual Status CheckWritable(Operation operation) const = 0;
  /// The name under which the format can hold a field.
  virtual std::string StorableName(const std::string& name) const { return name; }
  /// Asked of each type, outermost first. Scalars are boolean, int32, int64, float, double,
  /// decimal, string, binary, date, or microsecond timestamps with or without a zone. Values are
  /// converted to the answer, for which string always serves.
  virtual TypePtr StorableType(const TypePtr& type) const { return type; }
  /// Whether a published scalar column may change its type so.
  virtual bool Promotes(const arrow::DataType& /*from*/, const arrow::DataType& /*to*/) const {
    return false;
  }
  /// Gives each field without a kFieldIdKey the next free one, if the format needs that.
  virtual SchemaPtr Adopt(const SchemaPtr& schema) const { return schema; }
  /// For a field with a transform: its value for each row, as whole numbers, dates or text.
  virtual Result<ArrayPtr> Transform(const PartitionField& field,
                                     const ArrayPtr& /*column*/) const {
    return Failed("the partition transform `{}` is not supported", field.transform);
  }
  /// Whether a text partition value of "" reads back as that, rather than as null.
  virtual bool keeps_empty_partition_text() const { return true; }
  /// Where our own files go, out of the way of the format's readers and cleaners. Ends in `/`.
  virtual std::string private_folder() const { return "_headrace/"; }
  /// Whether a file that has been removed can be added again as it is.
  virtual bool can_add_again() const { return true; }
  /// Whether a file that loses all its rows has to be replaced by an empty one.
  virtual bool needs_empty_files() const { return false; }

  // Data files:

  /// Its `path`, which has the ticket in it and is never given twice, its `partition` and `extra`.
  virtual Result<DataFile> NameFile(const NewFile& file) const = 0;
  /// The format's own columns, which go before the table's in each file.
  virtual arrow::FieldVector MetaFields() const { return {}; }
  /// Their values for `rows`, which follow `rows_before` others in `file`. `carried` is empty for
  /// rows that are new or changed, and otherwise has the values that they had.
  virtual Result<arrow::ArrayVector> MetaColumns(const TableLayout& /*layout*/,
                                                 const DataFile& /*file*/,
                                                 const arrow::RecordBatch& /*rows*/,
                                                 int64_t /*rows_before*/,
                                                 const arrow::ArrayVector& /*carried*/) const {
    return arrow::ArrayVector();
  }
  /// More of its own, which follow those: text that is the same throughout `file`, by name. They
  /// are never read back.
  virtual std::vector<std::pair<std::string, std::string>> MetaConstants(
      const DataFile& /*file*/) const {
    return {};
  }
  /// For the Parquet footer.
  virtual std::map<std::string, std::string> Footer(const TableLayout& /*layout*/) const {
    return {};
  }
  virtual bool stores_decimals_as_integers() const { return true; }

  // Writing: Claim, Commit of anything that a crash left prepared, Recover, then rounds of Reserve,
  // NameFile, Commit or Abandon.

  /// For a format that cannot tell two writers apart: excludes the others while this object lasts.
  virtual Status Claim() { return {}; }
  /// Clears away what writers that died would otherwise leave visible or stale.
  virtual Status Recover() { return {}; }
  /// The name of the next commit's files. It can be part of a file's name.
  virtual Result<std::string> Reserve(Operation operation, const TableLayout& layout) = 0;
  /// False if Recover has taken the ticket back.
  virtual bool IsReserved(const std::string& /*ticket*/) const { return true; }
  /// The ticket's files have been removed, and it will not be committed.
  virtual Status Abandon(const std::string& /*ticket*/) { return {}; }
  /// Makes `change` the commit after current(), creating the table if need be, and current() the
  /// result. The ticket may be another process's. False, with nothing changed, if another commit
  /// came first. After a failure either may be so.
  virtual Result<bool> Commit(const Change& change) = 0;
  /// Forgets the commits that had been superseded by `cutoff`, and removes the data and metadata
  /// files that only they needed. It may make a commit of its own, and keeps the note.
  virtual Status Expire(Instant cutoff) = 0;
};

/// A table format.
struct TableFormat {
  /// As in `delta:DIR`.
  std::string_view name;
  std::string_view title;
  /// Beyond `path`, for both the source and the sink.
  OptionTable options;
  /// `location` is an absolute path or a URL, and is empty if the user gave none. Touches nothing.
  Result<std::unique_ptr<TableLog>> (*open)(const std::string& location, const Options& options);
};

TableFormat DeltaFormat();
TableFormat HudiFormat();
TableFormat IcebergFormat();

}  // namespace headrace::tables
