#pragma once

// Folders in Hive's layout, where some columns are not in the files but in the names of the folders
// that lead to them: `region=eu/day=2027-01-02/`.

#include "formats/row_formats.h"
#include "rows/arrow_rows.h"

namespace headrace {

std::unique_ptr<Partitioner> NewHivePartitioner(std::vector<std::string> partition_by);

/// Works out the types of the partition columns of one source's files.
class PartitionTypes {
 public:
  /// `declared` is the file's kPartitionTypes, or empty.
  void Include(const std::string& partition, const std::string& declared);
  /// `schema`, and after it the columns that it lacks.
  SchemaPtr AddTo(const SchemaPtr& schema) const;

 private:
  std::vector<std::pair<std::string, TypePtr>> columns_;
};

/// `rows` with those columns of `partition` that they lack, in the types of `schema`.
Result<BatchPtr> WithPartition(BatchPtr rows, const std::string& partition,
                               const arrow::Schema& schema);

}  // namespace headrace
