import type { RolloutRecord } from '../../../../../core/model/rollout.ts'
import { route } from '../../lib/api.ts'
import { type Resource, useResource } from '../../lib/use-resource.ts'

const isOpen = ({ finishedAt }: RolloutRecord): boolean => !finishedAt

export function useRollout(id: string): Resource<RolloutRecord> {
  return useResource(route`/v1/rollouts/${id}`, { live: isOpen })
}
