export function createStore(name, state) {
  Alpine.store(name, state);
  return Alpine.store(name);
}
