#pragma once

// User code on rows, in any language.

#include <memory>

#include "core/options.h"
#include "parcels/parcel.h"
#include "rows/arrow_rows.h"
#include "steps/code.h"

namespace headrace {

/// `options` have kRowsStepOptions.
Result<std::unique_ptr<Step>> NewCodeOnRowsStep(const std::shared_ptr<Code>& code,
                                                const Options& options);

/// A Learner that widens the rows of the step `owner` to the one schema that holds them all.
std::unique_ptr<Step> NewSteadySchemaStep(std::string owner);

/// Polars has no maps, and times only in nanoseconds. Gives those types back to the columns that
/// had them in the code's input.
BatchPtr RestoreTypes(const BatchPtr& made, const arrow::Schema& given);

Status PackBatch(const arrow::RecordBatch& batch, ParcelWriter& parcel);
/// In the types that steps work with.
Result<BatchPtr> UnpackBatch(const Json& schema, const File& parcel, const Section& frame,
                             const arrow::RecordBatch* input);

}  // namespace headrace
