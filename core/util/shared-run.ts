/** Callers share a run of `task`, but never one that began before their call. Runs do not overlap. */
export function sharedRun<Result>(task: () => Promise<Result>): () => Promise<Result> {
  let running: Promise<unknown> = Promise.resolve()
  let next: Promise<Result> | undefined
  return () => {
    next ??= running.then(() => {
      next = undefined
      const run = task()
      running = run.catch(() => {})
      return run
    })
    return next
  }
}
