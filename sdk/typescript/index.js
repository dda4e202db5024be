// For unit tests under Node. Headrace supplies this module itself.
export class Retry extends Error {
  name = "Retry";
}
