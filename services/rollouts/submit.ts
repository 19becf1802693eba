import { placeOf } from '../../core/access/access.ts'
import { Problems } from '../../core/input/problems.ts'
import { didYouMean } from '../../core/input/suggest.ts'
import { validate } from '../../core/input/validate.ts'
import { inWaves } from '../../core/lifecycle/rollout-order.ts'
import { refuseIfPastStorage } from '../../core/lifecycle/storage.ts'
import type { ChangeRequest } from '../../core/model/request.ts'
import { type Rollout, type RolloutFields, rolloutRequestSchema } from '../../core/model/rollout.ts'
import type { StackBrief } from '../../core/model/stack.ts'
import { countStacks } from '../../core/render/rollout-brief.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { fits } from '../../core/util/glob.ts'
import { canonicalJson } from '../../core/util/json.ts'
import { someNames } from '../../core/util/shorten.ts'
import { newId } from '../../store/redis/database.ts'
import { type Caller, countCall } from '../access/caller.ts'
import { checkCallback, type Submission } from '../requests/intake.ts'
import { intentOf, requireAction } from '../requests/intent.ts'
import { textFilter } from '../text-filter.ts'

const MOST_STACKS = 5000

/** The request with which a rollout plans one of its stacks. */
export function planRequestOf(
  asked: RolloutFields,
  { stack, target }: { stack: string; target: string },
): ChangeRequest {
  const { action, set = {}, upgrade, reason } = asked
  return { stack, target, action: 'plan', planOf: action === 'apply' ? action : undefined, set, upgrade, reason }
}

/** Checks a rollout, fixes its stacks and stores it, without calling any target. Gives its ID. */
export async function submit(
  caller: Caller,
  { parse, idempotencyKey: key }: Pick<Submission, 'parse' | 'idempotencyKey'>,
): Promise<string> {
  const { config, store, access, channel } = caller
  await countCall(caller)
  const body = parse()
  const idempotency = key === undefined ? undefined : { key, body: `rollout ${canonicalJson(body.value)}` }
  const earlier = async () => idempotency && store.admission.earlier(access.principal, idempotency)
  const known = await earlier()
  if (known) return known

  const problems = new Problems(body.lineOf)
  const asked = readFields(caller, body.value, problems)
  const stacks = await chosenStacks(caller, asked)
  await precheck(caller, asked, stacks, problems)
  refuseIfPastStorage(access.name, await store.admission.usedBytes(access), config)
  const names = new Set(stacks.map(({ name }) => name))
  const members = stacks.map(({ name, target, owner, reads = [] }) => {
    return { stack: name, target, owner, reads: reads.filter((read) => names.has(read)) }
  })
  const rollout: Rollout = {
    id: newId('rol'),
    status: 'queued',
    asked,
    principal: access.principal,
    channel,
    members: inWaves(members, asked.waves),
    approvals: [],
    createdAt: new Date().toISOString(),
  }
  const isStored = await store.rollouts.save(
    { rollout, seen: { version: 0 } },
    {
      audit: {
        event: `rollout.${asked.action}`,
        by: access.name,
        channel,
        reason: asked.reason,
        detail: summaryOf(asked, stacks),
      },
      idempotency: idempotency && store.admission.entryFor(access.principal, idempotency, rollout.id, config.retention),
    },
  )
  return (!isStored && (await earlier())) || rollout.id
}

function readFields({ config }: Caller, body: unknown, problems: Problems): RolloutFields {
  const asked = validate(rolloutRequestSchema, body, problems)
  problems.throwIfAny()
  if (!asked.template && !asked.stacks) problems.add(['template'], 'is required, unless "stacks" gives a pattern')
  if (!asked.upgrade && Object.keys(asked.set ?? {}).length === 0)
    problems.add(['set'], 'must give at least one value, unless "upgrade" is true')
  checkCallback(asked, config, problems)
  problems.throwIfAny()
  return asked
}

/** Those that the caller may read, and that have had a successful apply to start from. */
async function chosenStacks({ config, store, access }: Caller, asked: RolloutFields): Promise<StackBrief[]> {
  const { template, stacks: pattern = '*', target } = asked
  const isChosen = (stack: StackBrief): boolean =>
    stack.revision > 0 &&
    fits(pattern, stack.name) &&
    [undefined, stack.template?.name].includes(template) &&
    [undefined, stack.target].includes(target) &&
    access.can('read', placeOf(stack))
  const is = (wanted: string | undefined) => (wanted ? textFilter(wanted).passes : undefined)
  const prefilter = {
    template: is(template),
    target: is(target),
    mayMatch: (name: string) => fits(pattern, name),
    hints: { name: { part: pattern }, template: { exact: template }, target: { exact: target } },
  }
  const chosen: StackBrief[] = []
  for (let after: string | null | undefined; after !== null; ) {
    const page = await store.stacks.list(500, after, isChosen, prefilter)
    after = page.next
    if (chosen.push(...page.items.map(({ brief }) => brief)) > MOST_STACKS)
      throw new StackhandError('too_large', `a rollout takes up to ${MOST_STACKS} stacks; narrow it with "stacks"`)
  }
  if (chosen.length > 0) return chosen
  const usable = Object.keys(config.templates).filter((name) => access.can('apply', undefined, { templates: [name] }))
  const wanted = [
    template && `is made from the template "${template}"`,
    asked.stacks && `fits "${pattern}"`,
    target && `is on the target "${target}"`,
  ]
  const hint = template && !usable.includes(template) ? didYouMean(template, usable) : ''
  throw new StackhandError('not_found', `no stack that you may read ${wanted.filter(Boolean).join(' and ')}${hint}`)
}

/** Refuses now what would fail the plan anyway. The values are tried on one stack only, so that the answer is quick. */
async function precheck(caller: Caller, asked: RolloutFields, stacks: StackBrief[], problems: Problems): Promise<void> {
  const { config, registry, store, access } = caller
  for (const place of stacks.map(placeOf)) requireAction(planRequestOf(asked, place), { access, config, place })
  const plain = stacks.flatMap(({ name, template }) => (asked.upgrade && !template ? name : []))
  if (plain.length > 0) problems.add(['upgrade'], `not every stack was made from a template: ${someNames(plain)}`)
  problems.throwIfAny()
  for (const stack of stacks.slice(0, 1)) {
    const place = placeOf(stack)
    const base = await store.stacks.revision(stack)
    intentOf(registry, planRequestOf(asked, place), base, { access, config, place }, problems)
  }
  problems.throwIfAny()
}

/** It names no value, since any may be secret. */
function summaryOf({ template, stacks: pattern, upgrade, set = {} }: RolloutFields, stacks: StackBrief[]): string {
  const names = Object.keys(set).join(' ')
  const parts = [template && `template ${template}`, pattern && `stacks ${pattern}`, upgrade && 'upgrade']
  return [...parts, names && `set ${names}`, countStacks(stacks)].filter(Boolean).join(', ')
}
