// stackhand and its peers, each doing the same work on the same Consul: one resource for each key.
import { join } from 'node:path'
import { request } from 'undici'
import type { RequestRecord } from '../core/model/record.ts'
import { Target } from '../workers/providers/target.ts'
import { timed } from './figures.ts'
import type { Rig } from './rig.ts'
import { StockResource, startStockPulumi } from './stock-stack.ts'
import { startTofu, type Tofu } from './tofu.ts'

export interface Side {
  /** Its stacks' keys are under this. */
  name: string
  /** Does what a user does once for a new stack, and that is not timed. */
  prepare?(stack: string): Promise<void>
  /** Gives how many resources it has created or changed. */
  apply(stack: string, values: string[]): Promise<number>
  /** Throws if it finds drift. */
  check(stack: string): Promise<void>
}

export function keyResources(prefix: string, values: string[]): object {
  const declare = (value: string, at: number): object => ({
    type: 'consul:Keys',
    properties: { keys: [{ path: `${prefix}/${at}`, value }] },
  })
  return Object.fromEntries(values.map((value, at) => [`k${at}`, declare(value, at)]))
}

/** From the POST to the moment when a receiver has verified the callback. Gives the number of changes. */
export async function runToCallback({ url, token, receiver }: Rig, fields: object): Promise<number> {
  const body = JSON.stringify({ ...fields, callback: { url: receiver.url } })
  const answer = await request(`${url}/v1/requests`, {
    method: 'POST',
    body,
    headers: { authorization: `Bearer ${token}` },
  })
  const queued = (await answer.body.json()) as RequestRecord
  const { error, changes } = queued.error ? queued : (await receiver.callbackFor(queued.id)).data
  if (error) throw new Error(error.message)
  return changes.length
}

export function stackhandSide(rig: Rig): Side {
  return {
    name: 'stackhand',
    apply: (stack, values) => runToCallback(rig, { stack, resources: keyResources(`stackhand/${stack}`, values) }),
    async check(stack) {
      if ((await runToCallback(rig, { stack, action: 'check' })) > 0) throw new Error(`${stack} has drifted`)
    },
  }
}

/** The Automation API as its docs use it, with our own resource code as its provider. */
export async function stockSide({ sandbox, own }: Rig): Promise<Side> {
  const { address, token } = sandbox.consul
  const target = new Target('sandbox', { consul: { address, token }, approval: 'never' }, sandbox.folder)
  own({ stop: () => target.close() })
  const stock = await startStockPulumi(target, join(sandbox.folder, 'stock'), 'benchmark')
  own({ stop: async () => stock.stop() })
  return {
    name: 'stock',
    async apply(name, values) {
      const stack = await stock.stack(name, async () => {
        for (const [at, value] of values.entries()) {
          new StockResource('consul:index/keys:Keys', `k${at}`, { keys: [{ path: `stock/${name}/${at}`, value }] })
        }
      })
      const { create = 0, update = 0, same } = (await stack.up()).summary.resourceChanges ?? {}
      // The first run creates the stack's own root too.
      return create + update - (same ? 0 : 1)
    },
    check: async (name) => void (await (await stock.stack(name)).refresh({ expectNoChanges: true })),
  }
}

export function tofuSide({ sandbox: { folder, consul } }: Rig): Side {
  const env = { CONSUL_HTTP_ADDR: consul.address, CONSUL_HTTP_TOKEN: consul.token }
  const folders = new Map<string, Tofu>()
  const of = (stack: string): Tofu => folders.get(stack) as Tofu
  return {
    name: 'tofu',
    prepare: async (stack) => void folders.set(stack, await startTofu(join(folder, `tofu-${stack}`), 'consul', env)),
    async apply(stack, values) {
      const keys = values.map((value, at) => [`k${at}`, { key: [{ path: `tofu/${stack}/${at}`, value }] }])
      of(stack).declare({ consul_keys: Object.fromEntries(keys) })
      const [, added, changed] = /(\d+) added, (\d+) changed/.exec(await of(stack).run('apply', '-auto-approve')) ?? []
      return Number(added) + Number(changed)
    },
    check: async (stack) => void (await of(stack).run('plan', '-refresh-only', '-detailed-exitcode')),
  }
}

/** Gives the ms that an apply takes, having checked that it made `changes` and that Consul has the values. */
export async function timedApply(
  rig: Rig,
  side: Side,
  stack: string,
  values: string[],
  changes: number,
): Promise<number> {
  let made = 0
  const ms = await timed(async () => {
    made = await side.apply(stack, values)
  })
  const stored = await rig.consul<{ Key: string; Value: string }[]>(`/v1/kv/${side.name}/${stack}/?recurse`)
  const holds = stored.every(({ Key, Value }) => atob(Value) === values[Number(Key.split('/').at(-1))])
  if (made !== changes || stored.length !== values.length || !holds) throw new Error(`${side.name} got ${stack} wrong`)
  return ms
}
