import type { Change, Difference, Op } from '../../core/model/record.ts'
import { STRAY } from '../../core/render/text.ts'
import { asStackhandError, StackhandError } from '../../core/util/errors.ts'
import { sameJson } from '../../core/util/json.ts'
import type { Claim } from '../../stacks/provider/claim.ts'
import { refusalToManage } from '../../stacks/provider/own-credential.ts'
import { type Live, type Resource, readToRemove } from '../../stacks/provider/resource.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import { withAdoption } from './adopt.ts'
import type { PlanContext } from './context.ts'
import { type Desired, resolveDesired, resolveNew } from './desired.ts'
import { diffResource, overwrittenBy, wholeDiff } from './diff.ts'
import type { Declared } from './evaluation.ts'
import { type Kept, markKept } from './kept.ts'
import type { Ownership } from './ownership.ts'
import { asRequested, REQUESTED } from './replace.ts'

/** What is to happen to one resource. */
export interface Step {
  name: string
  resource: Resource
  /** What the engine does. Nothing when the object is as it should be. */
  op: Op | undefined
  diff: Difference[]
  /** How its job file's text differs. It is only for people to read. */
  source?: Difference[]
  /** Its outputs after an update, where a plugin has planned them. */
  outputs?: Live['outputs']
  /** What the write means beyond its inputs, such as whom a certificate is for. */
  meaning?: Difference[]
  /** A new name or new options, which change only the state. */
  relabel: Difference[]
  /** Its entry in the state, under the name that it had. */
  entry: ResourceState | undefined
  /** What was read for `entry`; nothing if it is gone. */
  live: Live | undefined
  /** For an import, what it takes over. */
  found?: Live
  desired: Desired | undefined
  deleteFirst: boolean
  /** What it undoes that the stack did not ask for: an edit by hand, or the marks of a failure. */
  overwrites: 'edit' | 'failure' | undefined
  /** The parts of it that a write would delete. */
  erases: Claim[]
  kept?: Kept
  /** Outputs that have to be read again once the resources before it are done. */
  stale: string[]
  /** The replacements after which it has to be written again, since the server ties it to their objects. */
  relinks: Step[]
  /** One of those takes its object along. */
  isCascaded?: boolean
  /** It is a replacement because the request names it in `replace`. */
  isRequested?: boolean
}

type Planning = PlanContext & { ownership: Ownership }

/** The mark of an object that was imported and then deleted. */
export const GONE = 'gone'

const FORGOTTEN = Symbol('forgotten')
const NO_FLAGS = { deleteFirst: false, overwrites: undefined, erases: [], stale: [], relinks: [] }

export function changeOf({ name, resource, op, diff, relabel, overwrites, kept, meaning = [] }: Step): Change[] {
  if (!op && relabel.length === 0) return []
  const change = { op: op ?? 'update', type: resource.type, name, diff: [...relabel, ...diff, ...(op ? meaning : [])] }
  return [markKept(overwrites === 'edit' ? { ...change, overwritesEdit: true } : change, kept)]
}

export async function planDeclared(context: Planning, declared: Declared, entry?: ResourceState): Promise<Step> {
  const step = await chooseStep(context, await withAdoption(context, declared, entry), entry)
  const { op, resource, desired, live, found } = step
  if (!op || !desired) return step
  if (resource.policy.editsExisting) context.authorizer.requireImport()
  const staying =
    op === 'replace' && step.deleteFirst && resource.lifecycle.garbageCollected ? undefined : (live ?? found)
  const meaning = await resource.policy.review?.(desired.inputs.values, staying, context.readContext(resource))
  const warning = (op === 'create' || op === 'replace') && resource.policy.createWarning
  return { ...step, meaning: [...(step.isRequested ? [REQUESTED] : []), ...(meaning ?? []), ...warned(warning)] }
}

/** What the plan has to say of a step that deletes its object. */
export function deleteWarningsOf(step: Step): Difference[] {
  return warned(deletesObject(step) && step.resource.policy.deleteWarning)
}

/** The objects inside the one that a step deletes. */
export function contentsLostBy(step: Step): Claim[] {
  const { resource, entry, live } = step
  return (deletesObject(step) && entry && live && resource.lifecycle.contents?.(instanceOf(entry))) || []
}

/** A stack may hold the target's own credential, if the config took it from there, and must then leave it as it is. */
export function refuseIfLocksOut(step: Step): void {
  const { name, op, live } = step
  if (!live?.isCredential || !(op === 'update' || deletesObject(step))) return
  const refusal = refusalToManage(live.objects[0]?.claim.title ?? 'it', op === 'update' ? 'changed' : 'deleted')
  throw asStackhandError(refusal, name)
}

function deletesObject({ op, kept }: Step): boolean {
  return (op === 'delete' || op === 'replace') && !kept?.isWhole
}

function warned(warning: string | false | undefined): Difference[] {
  return warning ? [{ path: '(warning)', to: warning }] : []
}

async function chooseStep(context: Planning, declared: Declared, entry?: ResourceState): Promise<Step> {
  const { ownership } = context
  const { name, resource } = declared.node
  const reader = context.readContext(resource)
  const live =
    entry && ((await resource.read(instanceOf(entry), reader)) ?? (await findCompleted(context, declared, entry)))
  const { desired, found } = live
    ? { desired: await resolveDesired(context, declared, entry, live) }
    : await resolveNew(context, declared, entry)
  const base = { ...NO_FLAGS, name, resource, entry, live, desired, relabel: relabelling(desired, entry) }
  await ownership.refuseIfClaimed(resource, desired.claims)
  if (entry && !live) ownership.lose(resource, context.claimsOf(entry))
  // All that a check finds is someone else's doing.
  const tellsOfEdits = !context.isCheck
  if (!entry || !live) {
    const wasDeleted = tellsOfEdits && entry && !entry.unfinished && !(await isTransient(context, entry))
    return { ...base, overwrites: wasDeleted ? 'edit' : undefined, ...(await planNew(context, desired, found, entry)) }
  }
  if (context.settled.has(name) && sameJson(desired.inputs.values, entry.inputs.values))
    return { ...base, op: undefined, diff: [] }
  const isRequested = context.mustReplace?.(name, entry) ?? false
  if (live.raw === FORGOTTEN && !isRequested) return { ...base, op: undefined, diff: [] }

  const { options, instance, claims } = desired
  if (resource.identity.kind === 'assigned' && ![undefined, entry.id, entry.importId].includes(options.import)) {
    const message = `it is ${entry.id} already, so it cannot import ${options.import}; release it first`
    throw new StackhandError('invalid_document', message)
  }
  if (instance && claims.some((claim) => !ownership.holds(resource, claim))) {
    await ownership.admit(desired, await resource.read(instance, reader))
  }
  const { diff, replace, forced, source, outputs } = await diffResource(context, desired, live, entry)
  const op = replace ? 'replace' : diff.length > 0 ? 'update' : undefined
  if (op && resource.lifecycle.garbageCollected) {
    const there = new Set(live.objects.map(({ claim }) => claim.key))
    const forgotten = context.claimsOf(entry).filter(({ key }) => !there.has(key))
    ownership.lose(resource, forgotten)
    if (instance && forgotten.length > 0) await ownership.admit(desired, await resource.read(instance, reader))
  }
  const idWithName = (op || isRequested) && (await ownership.admitName(desired))
  // Under the same name, there can only be a new object if the old one goes first.
  const held = new Set(context.claimsOf(entry).map(({ key }) => key))
  const keepsName =
    resource.identity.kind === 'named'
      ? forced || (!resource.lifecycle.overwrites && claims.some(({ key }) => held.has(key)))
      : idWithName === entry.id
  const deleteFirst =
    options.deleteBeforeReplace || (replace && (keepsName || resource.lifecycle.deletesFirst === true))
  const overwrites = op && tellsOfEdits ? await overwrittenBy(diff, context, desired, live, entry) : undefined
  // With its place unknown, we cannot tell which of its parts will stay.
  const erases =
    resource.lifecycle.erases && (instance ? resource.lifecycle.erases(instance.inputs, live) : context.claimsOf(entry))
  const step: Step = { ...base, op, diff, source, outputs, deleteFirst, overwrites, erases: erases ?? [] }
  if (!isRequested) return step
  const staysPut = resource.identity.kind === 'named' && (!replace || claims.some(({ key }) => held.has(key)))
  return asRequested(step, keepsName || staysPut || resource.lifecycle.deletesFirst === true)
}

/** Stands in for an object that has done its work and been forgotten by the server, while nothing new is asked of it. */
async function findCompleted(
  context: PlanContext,
  declared: Declared,
  entry: ResourceState,
): Promise<Live | undefined> {
  if (!(await isTransient(context, entry))) return undefined
  const live = { inputs: entry.inputs.values, outputs: entry.outputs.values, objects: [], raw: FORGOTTEN }
  return (await isDoneAlready(context, await resolveDesired(context, declared, entry, live), entry)) ? live : undefined
}

/** Whether an object that is gone has done all the work that is asked of it. */
export async function isDoneAlready(
  context: PlanContext,
  { node, inputs, instance }: Desired,
  entry: ResourceState,
): Promise<boolean> {
  const { resource } = node
  if (entry.unfinished || !(await isTransient(context, entry))) return false
  if (wholeDiff(context, resource, entry.inputs, inputs).length === 0) return true
  const reader = context.readContext(resource)
  return (instance && (await resource.lifecycle.asksTheSame?.(entry.inputs.values, instance.inputs, reader))) ?? false
}

async function isTransient(context: PlanContext, entry: ResourceState): Promise<boolean | undefined> {
  return context.registry.resourceOf(entry).lifecycle.isTransient?.(instanceOf(entry), context.readContext(entry))
}

async function planNew(
  context: Planning,
  desired: Desired,
  found: Live | undefined,
  entry?: ResourceState,
): Promise<Pick<Step, 'op' | 'diff'> & Partial<Step>> {
  const { node, options, instance, inputs, claims } = desired
  const { resource } = node
  const importing = options.import !== undefined && !entry
  const diff = wholeDiff(context, resource, undefined, inputs)
  if (!importing) await context.ownership.admitName(desired)
  if (!instance) return { op: importing ? 'import' : 'create', diff }

  const erases = (found && resource.lifecycle.erases?.(instance.inputs, found)) ?? []
  if (found && (await context.ownership.admit(desired, found))) {
    const verdict = await diffResource(context, desired, found)
    const canChange =
      !verdict.replace ||
      verdict.forced ||
      (resource.lifecycle.overwrites && !resource.identity.parts && !resource.fields.source)
    if (canChange) return { op: 'import', diff: verdict.diff, erases, found }
    const message = `${options.import} differs in ${verdict.fixed.join(', ')}, which cannot be changed`
    throw new StackhandError('invalid_document', `${message}; match that first`)
  }
  if (importing && !found?.objects.length) {
    const marks = await Promise.all(claims.map((claim) => context.ownership.leftMark(resource, claim)))
    if (!marks.includes(GONE)) {
      const message = `there is nothing to import as "${options.import}": ${claims[0]?.title ?? 'it'} does not exist`
      throw new StackhandError('not_found', `${message}; check the ID and the properties, or remove the option`)
    }
  }
  if (found && resource.policy.editsExisting)
    return { op: 'create', diff: (await diffResource(context, desired, found)).diff }
  return { op: 'create', diff: [...diff, ...erases.map((claim) => deletionOf(context, claim))], erases }
}

function deletionOf(context: PlanContext, { title }: Claim): Difference {
  return { path: STRAY, from: context.redactor.clean(title) }
}

export async function planRemoval(context: PlanContext, entry: ResourceState): Promise<Step> {
  const resource = context.registry.resourceOf(entry)
  const live = await readToRemove(resource, instanceOf(entry), context.readContext(resource))
  const kept = entry.retainOnDelete ? [{ path: 'options.retainOnDelete', from: true }] : []
  const diff = live ? [...kept, ...wholeDiff(context, resource, entry.inputs, undefined)] : []
  const { name } = entry
  return { ...NO_FLAGS, name, resource, op: live && 'delete', diff, relabel: [], entry, live, desired: undefined }
}

/** What a removal takes along that the stack never declared, such as a key that someone has put under its prefix. */
export function unmanagedPartsOf(context: Planning, { resource, entry, live, kept }: Step): Difference[] {
  if (!entry || !live || kept?.isWhole) return []
  const declared = new Set(context.claimsOf(entry).map(({ key }) => key))
  return (resource.lifecycle.erases?.(instanceOf(entry).inputs, live) ?? [])
    .filter((claim) => !declared.has(claim.key) && context.ownership.wantedBy(resource, claim).length === 0)
    .map((claim) => deletionOf(context, claim))
}

function relabelling({ node, options }: Desired, entry: ResourceState | undefined): Difference[] {
  const differences = [
    { path: '(name)', from: entry?.name ?? node.name, to: node.name },
    { path: 'options.protect', from: entry?.protect ?? false, to: options.protect ?? false },
    { path: 'options.retainOnDelete', from: entry?.retainOnDelete ?? false, to: options.retainOnDelete },
  ]
  return differences
    .filter(({ from, to }) => from !== to)
    .map((found) => (entry ? found : { ...found, from: undefined }))
}
