name: stock
source:
  type: file
  path: "nightly/stock-*.xlsx"
  latest: name
  parse: {type: python, path: stock.py}
sink: {type: delta, path: lake/stock, mode: overwrite}
