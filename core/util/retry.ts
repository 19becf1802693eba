/** Tries again after each of the pauses in turn. `pauseAfter` may change a pause, or give `false` to let the error pass. */
export async function withRetries<Result>(
  pausesMs: number[],
  attempt: () => Promise<Result>,
  pauseAfter: (error: unknown, pauseMs: number) => number | false,
): Promise<Result> {
  for (const planned of pausesMs) {
    try {
      return await attempt()
    } catch (error) {
      const pause = pauseAfter(error, planned)
      if (pause === false) throw error
      await new Promise((resolve) => setTimeout(resolve, pause))
    }
  }
  return attempt()
}
