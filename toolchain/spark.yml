# A peer in `./dev bench`.
name: headrace-spark
channels: [conda-forge]
dependencies:
  - pyspark=3.5.5
  - openjdk=11
  - python=3.11
  - pyarrow=17
  - pandas=2
  - numpy=1
  - orjson=3
