import { unique } from '../../../core/util/json.ts'
import type { Allocation } from './allocations.ts'

export type PlacementFailures = Record<
  string,
  {
    NodesEvaluated: number
    ConstraintFiltered?: Record<string, number> | null
    DimensionExhausted?: Record<string, number> | null
    QuotaExhausted?: string[] | null
  }
>

/** The task events that give a cause, as against those that only follow from one. The most telling come first. */
const CAUSES = [
  'Failed Validation',
  'Setup Failure',
  'Driver Failure',
  'Failed Artifact Download',
  'Task hook failed',
  'Terminated',
  'Template',
  'Alloc Unhealthy',
]

const MOST_REASONS = 5

/** Why the tasks of these allocations failed, or did not become healthy. */
export function explainFailure(allocations: Allocation[]): string {
  const reasons = allocations
    .flatMap(({ TaskStates }) => {
      const tasks = Object.entries(TaskStates ?? {})
      return tasks.some(([, { Failed }]) => Failed) ? tasks.filter(([, { Failed }]) => Failed) : tasks
    })
    .flatMap(([task, { Events }]) => {
      // A task that Nomad stops because the deployment failed ends too, but that is no cause.
      const stopped = Events?.findIndex(({ Type }) => Type === 'Killing') ?? -1
      const events = (stopped < 0 ? Events : Events?.slice(0, stopped)) ?? []
      const [cause] = CAUSES.flatMap((type) => events.findLast(({ Type }) => Type === type) ?? [])
      return cause ? [`task "${task}": ${cause.Type}: ${cause.DisplayMessage}`] : []
    })
  return unique(reasons).slice(0, MOST_REASONS).join('; ')
}

/** The same for those that are still being tried: they have failed or restarted, or a template holds them up. */
export function explainTrouble(allocations: Allocation[]): string {
  const isTroubled = ({ DeploymentStatus, TaskStates }: Allocation): boolean =>
    DeploymentStatus?.Healthy !== true &&
    Object.values(TaskStates ?? {}).some(
      ({ Failed, Restarts, Events }) => Failed || Restarts > 0 || Events?.at(-1)?.Type === 'Template',
    )
  return explainFailure(allocations.filter(isTroubled))
}

export function explainPlacement(failures: PlacementFailures): string {
  const groups = Object.entries(failures).map(([group, metrics]) => {
    const reasons = [
      ...(metrics.NodesEvaluated === 0 ? ['no node is eligible in its datacenters and node pool'] : []),
      ...Object.keys(metrics.ConstraintFiltered ?? {}).map((constraint) => `nodes are ruled out by ${constraint}`),
      ...Object.keys(metrics.DimensionExhausted ?? {}).map((dimension) => `${dimension} is exhausted`),
      ...(metrics.QuotaExhausted ?? []).map((quota) => `the quota is exhausted: ${quota}`),
    ]
    return `group "${group}" cannot be placed: ${reasons.join(', ') || 'no node fits'}`
  })
  return groups.join('; ')
}
