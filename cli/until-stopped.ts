/** npm passes on a Ctrl-C that we have had from the terminal already, so only a later one means "now". */
const ECHO_MS = 1000

/** Resolves at Ctrl-C or a request to terminate. A second one ends the process at once. */
export function untilStopped(signals = ['SIGINT', 'SIGTERM', 'SIGHUP']): Promise<void> {
  const { promise, resolve } = Promise.withResolvers<void>()
  let firstAt: number | undefined
  for (const signal of signals) {
    process.on(signal, () => {
      firstAt ??= Date.now()
      if (Date.now() - firstAt > ECHO_MS) process.exit(130)
      resolve()
    })
  }
  return promise
}
