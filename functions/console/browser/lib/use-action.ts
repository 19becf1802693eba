import { useRef, useState } from 'preact/hooks'
import type { ApiError } from './api.ts'

export interface Action {
  isBusy: boolean
  error?: ApiError
  /** Does nothing while earlier work is under way, so a double click sends once. */
  run(work: () => Promise<unknown>): Promise<void>
}

export function useAction(): Action {
  const [state, setState] = useState<Omit<Action, 'run'>>({ isBusy: false })
  const isRunning = useRef(false)
  async function run(work: () => Promise<unknown>): Promise<void> {
    if (isRunning.current) return
    isRunning.current = true
    setState({ isBusy: true })
    const error = await work().then(
      () => undefined,
      (thrown: ApiError) => thrown,
    )
    isRunning.current = false
    setState({ isBusy: false, error })
  }
  return { ...state, run }
}
