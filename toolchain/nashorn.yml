# A peer in `./dev bench`: Nashorn, the engine of Dataflow's templates, is part of JDK 11.
name: headrace-nashorn
channels: [conda-forge]
dependencies:
  - openjdk=11
