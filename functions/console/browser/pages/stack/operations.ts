import type { OverrideView } from '../../../../../core/model/operation.ts'
import { printable } from '../../../../../core/render/text.ts'
import type { FormField } from '../../parts/form.tsx'
import type { Question } from '../change/change-dialog.tsx'

// What can be done to one resource of a stack, leaving its document as it is.

const group = (hint: string): FormField => ({ path: 'group', label: 'Group', hint, isOptional: true })
const given = (text: string | undefined): string | undefined => text?.trim() || undefined

export function restart(stack: string, resource: string): Question {
  return {
    title: `Restart ${printable(resource)}?`,
    verb: 'Restart',
    about: 'Its tasks are restarted with the version that runs now.',
    fields: [group('Without it, all groups are restarted.')],
    change: (values) => ({ stack, action: 'restart', resource, group: given(values.group) }),
  }
}

export function scale(stack: string, resource: string): Question {
  return {
    title: `Scale ${printable(resource)}?`,
    verb: 'Scale',
    about: "The count takes the place of the document's, and later applies keep it.",
    fields: [
      { path: 'count', label: 'Count', kind: 'integer' },
      group('Needed only if the job has several.'),
      { path: 'for', label: 'For', hint: 'Such as 2h. Without it, until it is cleared.', isOptional: true },
    ],
    change: (values) => ({
      stack,
      action: 'scale',
      resource,
      group: given(values.group),
      count: given(values.count),
      for: given(values.for),
    }),
  }
}

export function clearOverride(stack: string, { resource, group }: OverrideView): Question {
  return {
    title: `Clear the count of ${printable(resource)}?`,
    verb: 'Clear',
    about: 'The group goes back to the count that it would have if it had not been scaled.',
    change: () => ({ stack, action: 'scale', resource, group, count: null }),
  }
}

export function dispatch(stack: string, resource: string): Question {
  return {
    title: `Dispatch ${printable(resource)}?`,
    verb: 'Dispatch',
    about: 'A parameterized job runs once, with these values.',
    fields: [
      { path: 'meta', label: 'Meta', kind: 'lines', hint: 'NAME=VALUE on each line.', isOptional: true },
      { path: 'payload', label: 'Payload', kind: 'lines', isOptional: true },
    ],
    change: ({ meta = '', payload }) => ({
      stack,
      action: 'dispatch',
      resource,
      meta: metaIn(meta),
      payload: payload || undefined,
    }),
  }
}

export function replace(stack: string, resource: string): Question {
  return {
    title: `Replace ${printable(resource)}?`,
    verb: 'Replace',
    about: 'A new object is made for it, and the old one is deleted once its dependents have moved.',
    change: () => ({ stack, replace: [resource] }),
  }
}

/** Text that is not a list of pairs, each with its own name, stays as it is, for the API to refuse. */
function metaIn(text: string): Record<string, string> | string | undefined {
  const pairs = text.split('\n').flatMap((line) => (line.trim() ? [/^\s*([^=\s]+)\s*=(.*)$/.exec(line)?.slice(1)] : []))
  if (pairs.length === 0) return undefined
  const meta = Object.fromEntries(pairs.filter((pair) => pair !== undefined))
  return Object.keys(meta).length === pairs.length ? meta : text
}
