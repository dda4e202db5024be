source: {type: file, path: orders.csv}
steps:
  - type: python
    path: regions.py
    function: AddRegion
    inputs: {customers: customers.csv}
    properties: {unknown_region: elsewhere}
sink: {type: file, path: "-", format: csv}
