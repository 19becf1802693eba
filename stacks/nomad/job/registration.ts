import { createHash } from 'node:crypto'
import { canonicalJson, filterValues } from '../../../core/util/json.ts'
import { type Claim, claimOn } from '../../provider/claim.ts'
import { NotReady, type Unready } from '../../provider/not-ready.ts'
import { type JobName, type NomadJob, regionOf } from './model.ts'

/** What is remembered from one look at a registration to the next. It is stored, so it is plain data. */
export type Registration = {
  /** The evaluation that has yet to be seen through. */
  evaluation?: string
  /** The registration that is followed, from the first look on. */
  followed?: { created: number; version: number; spec: string }
  /** The deployment whose canaries were last seen to await promotion. */
  canaries?: string
  /** When each run of an allocation was first seen, by our own clock, since that of a node may be anything. */
  firstSeen?: Record<string, number>
  /** How many allocations of a system job were outdated when the next step was last asked for. */
  outdated?: number
  /** The job whose failed allocations are to be replaced once its deployment is through. */
  revive?: NomadJob
  /** The job that was purged to make way, and is put back if this one does not come up. */
  replaces?: NomadJob
}

// Without the region: a job file may leave it out, and one ID in two regions is refused rather than mixed up.
export function jobClaim({ ID, Namespace }: JobName): Claim {
  return claimOn(`the Nomad job "${ID}" in namespace "${Namespace}"`, 'job', Namespace, ID)
}

/** Has the request look again at the job's next event. */
export function notReady(job: JobName, found: Unready): NotReady {
  // A stream has the events of one region only.
  const claim = claimOn('', 'job', regionOf(job) ?? '', job.Namespace, job.ID)
  return new NotReady({ watch: { provider: 'nomad', claim }, ...found })
}

export function following(job: NomadJob): NonNullable<Registration['followed']> {
  return { created: job.CreateIndex, version: job.Version, spec: specOf(job) }
}

const BOOKKEEPING = /^(Version|VersionTag|SubmitTime|ModifyIndex|JobModifyIndex|Status.*|Stable|NomadTokenID)$/
/** What scaling changes, and the interim version of a repair. */
const INCIDENTAL = /^(Count|Scaling|ReschedulePolicy|Update)$/

/** The same for two versions that run the same tasks. */
function specOf(job: NomadJob): string {
  const without = (object: object, names: RegExp): object => filterValues({ ...object }, (_, name) => !names.test(name))
  const TaskGroups = job.TaskGroups?.map((group) => without(group, INCIDENTAL))
  return createHash('sha256')
    .update(canonicalJson({ ...without(job, BOOKKEEPING), TaskGroups }))
    .digest('hex')
}
