import type { VNode } from 'preact'
import { useEffect, useState } from 'preact/hooks'
import { relativeTime } from '../lib/words.ts'

const FULL = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'long' })
const FORMS = {
  clock: new Intl.DateTimeFormat(undefined, { timeStyle: 'medium' }),
  exact: FULL,
}

/** Relative to now, unless it is given a form. */
export function Time({ at, form }: { at: string; form?: keyof typeof FORMS }): VNode {
  const [, setNow] = useState(0)
  useEffect(() => {
    const timer = setInterval(() => setNow(Date.now()), 30_000)
    return () => clearInterval(timer)
  }, [])
  return (
    <time dateTime={at} title={FULL.format(new Date(at))}>
      {form ? FORMS[form].format(new Date(at)) : relativeTime(at)}
    </time>
  )
}
