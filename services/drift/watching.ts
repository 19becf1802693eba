import type { Config } from '../../core/config/schema.ts'
import { periodOf, scheduleOf, type TargetDrift, targetDrift } from '../../core/model/drift-schedule.ts'
import type { StackBrief, StackRecord } from '../../core/model/stack.ts'
import { own } from '../../core/util/json.ts'
import type { Fleet } from '../../store/requests/fleet.ts'

type Targets = Pick<Config, 'targets'>
type Settings = Pick<Config, 'targets' | 'wake'>
type Stack = Pick<StackRecord, 'target' | 'revision' | 'settings'> &
  (Pick<StackRecord, 'resources'> | Pick<StackBrief, 'types'>)

/** What decides whether a stack is watched now: the config, and the targets that have a live worker. */
export interface Coverage extends Settings {
  served: Set<string>
}

/** The time that a worker gets to start for a check that is due. */
const START_MS = 300_000

/** The types whose servers tell of no change. */
const WITHOUT_EVENTS = /^cpln:|:(PreparedQuery|SchedulerConfig|QuoteSpecification|SentinelPolicy)$/

export function driftOfTarget({ targets }: Targets, target: string): TargetDrift {
  return own(targets, target)?.drift ?? targetDrift.parse({})
}

/** Whether events or a schedule have the stack checked. */
export function isWatched(stack: Stack, config: Settings): boolean {
  const { target, revision, settings } = stack
  const home = own(config.targets, target)
  if (!home || revision === 0 || settings.drift === false) return false
  if (scheduleOf(settings.drift, home.drift)) return true
  const types = 'types' in stack ? stack.types : stack.resources.map(({ type }) => type)
  const hasNoEvents = types.length > 0 && types.every((type) => WITHOUT_EVENTS.test(type))
  return home.watch && !scalesToZero(config, target) && !hasNoEvents
}

export async function readCoverage(fleet: Fleet, { targets, wake }: Settings): Promise<Coverage> {
  return { targets, wake, served: new Set((await fleet.alive()).flatMap((worker) => worker.targets)) }
}

export function hasLapsed(stack: StackRecord | StackBrief, coverage: Coverage): boolean {
  return !coverage.served.has(stack.target) && Date.now() > lapsesAt(stack, coverage)
}

/** Without a worker, a schedule counts as a watch until it has missed a check, and events do not count at all. In ms. */
export function lapsesAt({ target, settings, drift }: StackRecord | StackBrief, config: Targets): number {
  const schedule = scheduleOf(settings.drift, driftOfTarget(config, target))
  if (!schedule || !drift?.checkedAt) return 0
  const checkedAt = Date.parse(drift.checkedAt)
  const period = periodOf(schedule, checkedAt)
  return checkedAt + period + Math.min(period, START_MS)
}

/** Whether someone has asked for the stack to be watched, so that it is not just by default. */
export function isOptedIn({ target, settings: { drift } }: Stack, config: Targets): boolean {
  const usual = driftOfTarget(config, target)
  return drift === undefined ? usual.schedule !== undefined && scheduleOf(drift, usual) !== undefined : drift !== false
}

export function scalesToZero({ wake }: Pick<Config, 'wake'>, target: string): boolean {
  return wake.some(({ targets }) => targets?.includes(target) ?? true)
}
