import { useCallback, useEffect, useRef, useState } from 'preact/hooks'
import { type ApiError, get } from './api.ts'

/** How often a live page asks again. */
export const LIVE_MS = 2000
/** A search that takes long is repeated less often. */
const PAUSE_PER_MS = 5

export interface Resource<Data> {
  /** After a passing fault, it is the last that was read. */
  data?: Data
  error?: ApiError
  /** The data is still that of the path before. */
  isStale: boolean
  reload(): Promise<void>
}

interface Options<Data> {
  /** Whether to keep it current, while the tab is in view. */
  live?: boolean | ((data: Data) => boolean)
  /** It is read again whenever this is another value. */
  reloadsOn?: unknown
  read?(path: string): Promise<Data>
}

/** What the API has at a path. */
export function useResource<Data>(path: string, options: Options<Data> = {}): Resource<Data> {
  const { live = false, reloadsOn, read = get } = options
  const [state, setState] = useState<{ path?: string; data?: Data; error?: ApiError; tookMs?: number }>({})
  const calls = useRef({ sent: 0, shown: 0 }).current

  const reload = useCallback(async () => {
    const [number, start] = [++calls.sent, performance.now()]
    const result = await read(path).then(
      (data) => ({ data, error: undefined, tookMs: performance.now() - start }),
      (error: ApiError) => ({ data: undefined, error }),
    )
    if (number < calls.shown) return
    calls.shown = number
    setState((before) => {
      const keeps = result.error && mayPass(result.error) && before.path === path
      return { ...result, path, ...(keeps && { data: before.data }) }
    })
  }, [path, read, calls])
  useEffect(() => void reload(), [reload, reloadsOn])

  const isStale = state.path !== path
  useEffect(() => {
    const { data, error, tookMs = 0 } = state
    const isWanted = typeof live === 'function' ? data === undefined || live(data) : live
    // What is not there may be about to be made, and a fault may pass.
    const asksAgain = error ? error.status === 404 || (isWanted && mayPass(error)) : isWanted
    if (isStale || !asksAgain) return undefined
    const refresh = (): void => void (document.hidden || reload())
    const timer = setTimeout(refresh, Math.max(LIVE_MS, tookMs * PAUSE_PER_MS))
    document.addEventListener('visibilitychange', refresh)
    return () => {
      clearTimeout(timer)
      document.removeEventListener('visibilitychange', refresh)
    }
  }, [state, isStale, live, reload])

  return { data: state.data, error: isStale ? undefined : state.error, isStale, reload }
}

function mayPass({ status }: ApiError): boolean {
  return status === 0 || status === 429 || status >= 500
}
