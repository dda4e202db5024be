rows_library(tables-iceberg
  SOURCES commit.cc expiry.cc folder.cc iceberg_log.cc manifest_schemas.cc manifests.cc metadata.cc
          path_catalog.cc rest_catalog.cc schema.cc transforms.cc)
