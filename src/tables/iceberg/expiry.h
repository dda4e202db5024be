#pragma once

#include "tables/iceberg/catalog.h"
#include "tables/iceberg/folder.h"

namespace headrace::tables::iceberg {

/// Removes the snapshots that had been superseded by `cutoff` and that no tag or branch holds, and
/// then the files that only they needed. If another commit comes first, leaves it for next time.
Status ExpireSnapshots(Catalog& catalog, const Metadata& table, const Folder& folder,
                       Instant cutoff);

}  // namespace headrace::tables::iceberg
