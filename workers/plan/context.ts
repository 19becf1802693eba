import { Redactor } from '../../core/crypto/secrets.ts'
import type { DocumentLimits } from '../../core/input/limits.ts'
import type { Principal } from '../../core/model/identity.ts'
import type { Override } from '../../core/model/operation.ts'
import { type Claim, clusterKey } from '../../stacks/provider/claim.ts'
import type { Registry } from '../../stacks/provider/registry.ts'
import { packageOf, type ReadContext } from '../../stacks/provider/resource.ts'
import type { Store } from '../../store/store.ts'
import type { WorkerContext } from '../context.ts'
import type { CatchUp, Extent } from '../maintenance/catch-up.ts'
import { poll } from '../providers/retry.ts'
import type { Target } from '../providers/target.ts'
import { instanceOf, type ResourceState } from '../state/entry.ts'
import type { Stopwatch } from '../stopwatch.ts'
import { Authorizer } from './authorizer.ts'

const LONGEST_READ = '5m'

interface ReadOnlyStore {
  stacks: Pick<Store['stacks'], 'get' | 'outputs'>
  claims: Pick<Store['claims'], 'findClash' | 'leftBehind' | 'journal'>
  db: Pick<Store['db'], 'keyring'>
}

interface PlanOptions {
  stackName: string
  /** Whether the plan is for a drift check. */
  isCheck: boolean
  principal: Principal
  target: Target
  stopwatch: Stopwatch
  /** Fires, with the error to fail with, when the work has to stop. */
  signal: AbortSignal
  /** Left out for a background check, which takes no object. */
  catchUp?: CatchUp
}

/** What planning one stack needs. It has no request and no lease, so it cannot change the stack or its objects. */
export interface PlanContext extends Omit<PlanOptions, 'catchUp'> {
  registry: Registry
  store: ReadOnlyStore
  authorizer: Authorizer
  limits: DocumentLimits
  redactor: Redactor
  notes: string[]
  /** Filled in when the stack is read. */
  overrides: Override[]
  /** The resources that have had their turn in an earlier pass of the request, and so are left as they are. */
  settled: Set<string>
  /** Whether the request takes over the objects that exist already. */
  adopts?: boolean
  /** Whether the request asks for a new object in the place of this entry's. */
  mustReplace?(name: string, entry: ResourceState): boolean
  /** Resolves once Redis has what the state backend knows of the other stacks. */
  caughtUp(extent: Extent): Promise<void>
  readContext(kind: { type: string }): ReadContext
  claimsOf(entry: ResourceState): Claim[]
  keyOf(kind: { type: string }, claim: Claim): string
  keysOf(kind: { type: string }, claims: Claim[]): string[]
}

export function planContext(worker: WorkerContext, { catchUp, ...options }: PlanOptions): PlanContext {
  const { store, config, registry } = worker
  const { stackName, target, signal } = options
  const redactor = new Redactor()
  redactor.learn(target.credentials)
  const overrides: Override[] = []
  const { isCredential } = target
  const done = new Map<string, Promise<unknown>>()

  function once<Result>(key: string, make: () => Promise<Result>): Promise<Result> {
    if (!done.has(key)) done.set(key, make())
    return done.get(key) as Promise<Result>
  }

  const waitFor: ReadContext['waitFor'] = (what, probe, limit = LONGEST_READ) => poll(probe, { what, limit, signal })
  const keyOf: PlanContext['keyOf'] = (kind, claim) => clusterKey(target.reach(packageOf(kind)).cluster, claim)

  return {
    ...options,
    store,
    registry,
    authorizer: new Authorizer(store, config, registry),
    limits: config.limits,
    redactor,
    notes: [],
    overrides,
    settled: new Set(),
    caughtUp: (extent) =>
      once(`caught up on ${extent} ${catchUp?.disconnections}`, async () => catchUp?.before(stackName, extent)),
    readContext: (kind) => ({ api: target.reach(packageOf(kind)).client, once, waitFor, overrides, isCredential }),
    claimsOf: (entry) => registry.resourceOf(entry).claims(instanceOf(entry)),
    keyOf,
    keysOf: (kind, claims) => claims.map((claim) => keyOf(kind, claim)),
  }
}
