#pragma once

// The Avro schemas that we write. Readers find each field by its `field-id`.

#include "tables/iceberg/metadata.h"

namespace headrace::tables::iceberg {

/// One of a data file's maps from a column's id.
struct MetricMap {
  std::string_view name;
  int id;
  /// That of its values is the next.
  int key_id;
  /// Rather than counts.
  bool has_bounds = false;
};

/// In the order in which they are written. `split_offsets` and `sort_order_id` follow them.
inline constexpr auto kMetricMaps = std::to_array<MetricMap>({
    {"column_sizes", 108, 117},
    {"value_counts", 109, 119},
    {"null_value_counts", 110, 121},
    {"nan_value_counts", 137, 138},
    {"lower_bounds", 125, 126, true},
    {"upper_bounds", 128, 129, true},
});

const std::string& ManifestListSchema();
std::string ManifestSchema(const Spec& spec);

}  // namespace headrace::tables::iceberg
