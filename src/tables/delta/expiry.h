#pragma once

#include "tables/delta/table_state.h"

namespace headrace::tables::delta {

/// TableLog::Expire, for a table that we may write to. Throws on a malformed log.
Status ExpireVersions(Store& store, const TableState& current, Instant cutoff);

}  // namespace headrace::tables::delta
