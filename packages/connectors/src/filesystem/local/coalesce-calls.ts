/**
 * Coalesces concurrent calls of `task` with the same `name`, such as the syncs of one directory. Each caller gets a run
 * that started after its call, since an earlier one may have missed its change.
 */
export function coalesceCalls<T>(task: (name: string) => Promise<T>): (name: string) => Promise<T> {
  const runs = new Map<string, { current: Promise<T>; next?: Promise<T> }>();

  function start(name: string): Promise<T> {
    const run: { current: Promise<T>; next?: Promise<T> } = {
      current: task(name).finally(() => {
        if (!run.next) runs.delete(name);
      }),
    };
    runs.set(name, run);
    return run.current;
  }

  return (name) => {
    const run = runs.get(name);
    if (!run) return start(name);
    const restart = (): Promise<T> => start(name);
    return (run.next ??= run.current.then(restart, restart));
  };
}
