// @ts-nocheck
// Hooks for loading, acting and filling in forms.

import { useEffect, useState } from "preact/hooks";

// Runs `load` whenever `inputs` change, and every `refresh(data)` milliseconds if that is set.
// The last data stays on screen meanwhile, so that focus and scrolling are not lost.
export function useLoad(load, inputs = [], refresh = () => 0) {
  const [state, setState] = useState({});
  const [turn, setTurn] = useState(0);
  useEffect(() => {
    let current = true;
    let timer;
    const again = (delay) => delay && (timer = setTimeout(() => setTurn((n) => n + 1), delay));
    load().then(
      (data) => current && (setState({ data }), again(refresh(data))),
      (error) => current && (setState({ error }), again((error.status ?? 503) === 503 && 3000)),
    );
    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [JSON.stringify(inputs), turn]);
  return { ...state, reload: () => setTurn((n) => n + 1) };
}

export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    if (state.busy) return;
    setState({ busy: true });
    try {
      setState({ result: await work() });
    } catch (error) {
      setState({ error });
    }
  }
  return { ...state, run };
}

// `bind(name)` gives the props that tie a control to one of the values.
export function useForm(initial) {
  const [values, setValues] = useState(initial);
  const change = (changes) => setValues((old) => ({ ...old, ...changes }));
  const bind = (name) => ({ value: values[name], onChange: (value) => change({ [name]: value }) });
  return [values, bind, change];
}
