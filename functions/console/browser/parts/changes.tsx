import type { VNode } from 'preact'
import { useState } from 'preact/hooks'
import { shortType } from '../../../../core/model/pulumi.ts'
import type { Change } from '../../../../core/model/record.ts'
import { destroys, type Effect, effectOf, printable } from '../../../../core/render/text.ts'
import { someNames } from '../../../../core/util/shorten.ts'
import type { Step, StepState } from '../lib/progress.ts'
import { capital, count } from '../lib/words.ts'
import { Badge, type Tone } from './badge.tsx'
import { Button } from './button.tsx'
import { Diff } from './diff.tsx'
import { Notice } from './states.tsx'

const SIGNS: Record<Effect, string> = {
  create: '+',
  import: '=',
  update: '~',
  replace: '±',
  delete: '−',
  forget: '○',
  restart: '↻',
  scale: '↕',
  dispatch: '→',
}

export const STEP_LOOKS: Record<StepState, [Tone, string]> = {
  pending: ['idle', 'Waiting'],
  started: ['busy', 'In progress'],
  done: ['good', 'Done'],
  failed: ['bad', 'Failed'],
  skipped: ['idle', 'Not done'],
}

const AT_ONCE = 100
const MOST_NAMED = 10

/** A plan, with what destroys first. `opensAll` is for someone who has to read all of it. */
export function Changes({ steps, opensAll = false }: { steps: Step[]; opensAll?: boolean }): VNode {
  const [most, setMost] = useState(AT_ONCE)
  const sorted = [...steps.filter(destroys), ...steps.filter((step) => !destroys(step))]
  return (
    <div class="changes">
      {sorted.slice(0, most).map((step) => (
        <Row key={`${step.op} ${step.type} ${step.name}`} step={step} startsOpen={opensAll || step.op !== 'create'} />
      ))}
      {sorted.length > most && (
        <div class="body">
          <Button onClick={() => setMost(most + AT_ONCE)}>Show more ({sorted.length - most} left)</Button>
        </div>
      )}
    </div>
  )
}

function Row({ step, startsOpen }: { step: Step; startsOpen: boolean }): VNode {
  const { name, type, diff, kept, overwritesEdit, state, logs = [], source = [] } = step
  const op = effectOf(step)
  const [chosen, setChosen] = useState<boolean>()
  const isOpen = chosen ?? startsOpen
  const shownLogs = isOpen ? logs : state === 'started' ? logs.slice(-1) : []
  return (
    <div class={`change ${op}`}>
      <button type="button" aria-expanded={isOpen} onClick={() => setChosen(!isOpen)}>
        <span class="op">
          <span aria-hidden="true">{SIGNS[op]}</span> {capital(op)}
        </span>
        <span class="what">
          <strong>{printable(name)}</strong> <span class="muted">{shortType(type)}</span>{' '}
          {kept && <Badge tone="idle">{op === 'replace' ? 'The old object is kept' : 'Kept in place'}</Badge>}
          {overwritesEdit && <Badge tone="warn">Overwrites a manual edit</Badge>}
        </span>
        {state && <Badge tone={STEP_LOOKS[state][0]}>{STEP_LOOKS[state][1]}</Badge>}
      </button>
      {isOpen && op === 'replace' && !kept && (
        <p class="caution">Its object is deleted, and a new one takes its place.</p>
      )}
      {isOpen && diff.length > 0 && <Diff diff={[...diff, ...source]} isKept={op === 'forget'} />}
      {shownLogs.length > 0 && <pre class="logs">{printable(shownLogs.join('\n'))}</pre>}
    </div>
  )
}

/** Names what a plan would destroy, for whoever is about to let it run. */
export function Losses({ changes }: { changes: Change[] }): VNode | null {
  const phrase = (verb: string, some: Change[]): string | [] => {
    const names = some.map(({ name }) => printable(name))
    return names.length > 0 ? `${verb} ${count(names.length, 'resource')} (${someNames(names, MOST_NAMED)})` : []
  }
  const parts = [
    ...(['delete', 'replace'] as const).map((op) =>
      phrase(
        `${op}s`,
        changes.filter((one) => effectOf(one) === op),
      ),
    ),
    phrase(
      'overwrites a manual edit of',
      changes.filter((one) => one.overwritesEdit && !destroys(one)),
    ),
  ].flat()
  return parts.length > 0 ? <Notice tone="bad" title={`This ${parts.join(' and ')}`} /> : null
}
