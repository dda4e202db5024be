name: raise
source: {type: file, path: staff.csv}
steps:
  - {type: python, path: salaries.py, rowwise: true, properties: {percent: 5}}
sink: {type: delta, path: lake/staff, key: [id], audit: infoworks}
