# It needs nothing of Arrow, but so far only `embed` needs it.
rows_library(net
  SOURCES ${PROJECT_SOURCE_DIR}/src/net/http_client.cc ${PROJECT_SOURCE_DIR}/src/net/url.cc
  USES external::curl)

rows_library(rows-builtins
  SOURCES array_step.cc embed.cc explode.cc flatten.cc json_view.cc mask.cc nested.cc parse_json.cc
          required_columns.cc select.cc
          cdc/cdc_step.cc cdc/change_reader.cc cdc/order.cc cdc/placeholders.cc cdc/values.cc
  USES external::sodium)
