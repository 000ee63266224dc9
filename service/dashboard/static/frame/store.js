// A value that outlives any one component.

import { useLayoutEffect, useState } from "preact/hooks";

/**
 * @template T
 * @param {T} value
 */
export function createStore(value) {
  /** @type {Set<() => void>} */
  const listeners = new Set();
  return {
    get: () => value,
    /** @param {T} next */
    set(next) {
      value = next;
      for (const listener of listeners) listener();
    },
    /** The value, for a component that is drawn again when it changes. */
    use() {
      const [, redraw] = useState({});
      const seen = value;
      useLayoutEffect(() => {
        const listener = () => redraw({});
        listeners.add(listener);
        if (seen !== value) listener();
        return () => void listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
