#pragma once

// A host's side of a parcel of rows: an Arrow C stream over the file's own pages.

#include <memory>

#include "parcels/parcel.h"

namespace headrace {

class MappedParcel;

/// The parcel holds frames of one schema.
Result<std::shared_ptr<MappedParcel>> MapParcel(const File& file, uint64_t size);

/// The stream and each array from it share in `parcel` until they are released, on any thread.
void ExportParcel(std::shared_ptr<MappedParcel> parcel, ArrowArrayStream& stream);

}  // namespace headrace
