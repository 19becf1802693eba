import type { VNode } from 'preact'
import type { StackView } from '../../../../../core/model/record.ts'
import { useCan } from '../../lib/me.ts'
import { Button } from '../../parts/button.tsx'
import { Card } from '../../parts/page.tsx'
import { Time } from '../../parts/time.tsx'
import { type Question, useAsk } from '../change/change-dialog.tsx'
import { SPANS } from './spans.ts'

/** `latest` is the limit for this person: null if there is none, and nothing until that is known. */
export function Expiry({ stack, latest }: { stack: StackView; latest: string | null | undefined }): VNode {
  const { name, expiresAt } = stack
  const [mayExtend, ask] = [useCan(stack)('apply') && latest !== undefined, useAsk()]
  if (!expiresAt) {
    return (
      <Card title="Expiry">
        <p class="body muted">It stays until someone destroys it.</p>
      </Card>
    )
  }
  const isAtLimit = Boolean(latest) && Date.parse(latest ?? '') - Date.parse(expiresAt) < 60_000
  const aside = mayExtend && !isAtLimit && (
    <Button onClick={() => ask(extend(name, expiresAt, latest ?? null))}>Extend</Button>
  )
  return (
    <Card title="Expiry" aside={aside}>
      <div class="body">
        It is due to be destroyed <Time at={expiresAt} />.
        <p class="muted">
          <Time at={expiresAt} form="exact" />
          {mayExtend && isAtLimit && ', which is the latest possible date.'}
        </p>
      </div>
    </Card>
  )
}

/** Each choice is a date, so that sending it twice extends once. */
function extend(stack: string, expiresAt: string, latest: string | null): Question {
  const start = Math.max(Date.now(), Date.parse(expiresAt))
  const spans = SPANS.map(([span, title]): [string, string] => [
    new Date(start + Number.parseInt(span, 10) * 3_600_000).toISOString(),
    title,
  ]).filter(([until]) => !latest || until < latest)
  const choices = latest ? [...spans, [latest, 'As long as possible'] as [string, string]] : spans
  const [initial] = choices.find(([, title]) => title === 'A day') ?? choices.at(-1) ?? []
  return {
    title: `Extend ${stack}?`,
    verb: 'Extend',
    about: latest ? (
      <>
        The latest possible date is <Time at={latest} form="exact" />.
      </>
    ) : (
      'There is no limit to how long it may live.'
    ),
    fields: [{ path: 'ttl', label: 'By', choices, initial }],
    change: ({ ttl }) => ({ stack, ttl }),
  }
}
