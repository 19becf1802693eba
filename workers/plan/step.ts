import { StackhandError } from '../../core/errors.ts'
import type { Change, Difference, Op } from '../../core/record.ts'
import type { Live, Resource } from '../../stacks/resource.ts'
import type { Run } from '../changes/run.ts'
import { type Entry, instanceOf, resourceOf } from '../state/entry.ts'
import { type Desired, desire } from './desire.ts'
import type { Declared } from './evaluation.ts'
import { judge, wasEdited, wholeDiff } from './judge.ts'
import type { Ownership } from './ownership.ts'

/** What is to happen to one resource. */
export interface Step {
  name: string
  resource: Resource
  /** What the engine does. Nothing when the object is as it should be. */
  op: Op | undefined
  diff: Difference[]
  /** A new name or new options, which change only the state. */
  relabel: Difference[]
  /** Its entry in the state, under the name that it had. */
  entry: Entry | undefined
  /** What was read for `entry`; nothing if it is gone. */
  live: Live | undefined
  desired: Desired | undefined
  deleteFirst: boolean
  overwritesEdit: boolean
}

/** The mark of an object that was imported and then deleted. */
export const GONE = 'gone'

export function changeOf({ name, resource, op, diff, relabel }: Step): Change[] {
  if (!op && relabel.length === 0) return []
  return [{ op: op ?? 'update', type: resource.type, name, diff: [...relabel, ...diff] }]
}

export async function planDeclared(run: Run, ownership: Ownership, declared: Declared, entry?: Entry): Promise<Step> {
  const { name, resource } = declared.node
  const live = entry && (await resource.read(instanceOf(entry), run.readContext(resource)))
  const desired = await desire(run, declared, entry, live)
  const base = { name, resource, entry, live, desired, relabel: relabelling(desired, entry), deleteFirst: false }
  await ownership.refuseIfClaimed(resource, desired.claims)
  if (!entry || !live) return { ...base, ...(await planNew(run, ownership, desired, entry)), overwritesEdit: false }

  const { options, instance, claims } = desired
  if (!resource.locate && ![undefined, entry.id, entry.importId].includes(options.import)) {
    const message = `it is ${entry.id} already, so it cannot import ${options.import}; release it first`
    throw new StackhandError('invalid_document', message)
  }
  if (instance && claims.some((claim) => !ownership.holds(resource, claim))) {
    await ownership.admit(desired, await resource.read(instance, run.readContext(resource)))
  }
  const { diff, replace, forced } = await judge(run, desired, live, entry)
  const op = replace ? 'replace' : diff.length > 0 ? 'update' : undefined
  // A forced replacement under the same name can only be a new object if the old one goes first.
  const deleteFirst = options.deleteBeforeReplace || (forced && resource.locate !== undefined)
  const matters = op === 'update' && run.target.approval === 'destructive'
  return { ...base, op, diff, deleteFirst, overwritesEdit: matters && (await wasEdited(run, desired, live, entry)) }
}

async function planNew(
  run: Run,
  ownership: Ownership,
  desired: Desired,
  entry?: Entry,
): Promise<Pick<Step, 'op' | 'diff'>> {
  const { node, options, instance, inputs, claims } = desired
  const { resource } = node
  const importing = options.import !== undefined && !entry
  const diff = wholeDiff(run, resource, undefined, inputs)
  if (!instance) return { op: importing ? 'import' : 'create', diff }

  const found = await resource.read(instance, run.readContext(resource))
  if (found && (await ownership.admit(desired, found))) {
    const verdict = await judge(run, desired, found)
    if (!verdict.replace || verdict.forced || resource.locate) return { op: 'import', diff: verdict.diff }
    throw new StackhandError(
      'invalid_document',
      `${options.import} differs in a property that cannot be changed; match it first`,
    )
  }
  if (importing && !found?.objects.length) {
    const marks = await Promise.all(claims.map((claim) => ownership.leftMark(resource, claim)))
    if (!marks.includes(GONE)) {
      const message = `there is nothing to import as "${options.import}": ${claims[0]?.title ?? 'it'} does not exist`
      throw new StackhandError('not_found', `${message}; check the ID and the properties, or remove the option`)
    }
  }
  return { op: 'create', diff }
}

export async function planRemoval(run: Run, entry: Entry): Promise<Step> {
  const resource = resourceOf(entry)
  const live = await resource.read(instanceOf(entry), run.readContext(resource))
  const kept = entry.retainOnDelete ? [{ path: 'options.retainOnDelete', from: true }] : []
  return {
    name: entry.name,
    resource,
    op: live && 'delete',
    diff: live ? [...kept, ...wholeDiff(run, resource, entry.inputs, undefined)] : [],
    relabel: [],
    entry,
    live,
    desired: undefined,
    deleteFirst: false,
    overwritesEdit: false,
  }
}

function relabelling({ node, options }: Desired, entry: Entry | undefined): Difference[] {
  const differences = [
    { path: '(name)', from: entry?.name ?? node.name, to: node.name },
    { path: 'options.protect', from: entry?.protect ?? false, to: options.protect ?? false },
    { path: 'options.retainOnDelete', from: entry?.retainOnDelete ?? false, to: options.retainOnDelete },
  ]
  return differences
    .filter(({ from, to }) => from !== to)
    .map((found) => (entry ? found : { ...found, from: undefined }))
}
