// From POST to verified callback, against the Automation API as its docs use it, on the same resources and servers.
import { join } from 'node:path'
import { printTable } from '../cli/terminal.ts'
import { Target } from '../workers/targets/target.ts'
import { spread, verdict } from './figures.ts'
import { keyResources, type Rig } from './rig.ts'
import { StockResource, startStockPulumi } from './stock-stack.ts'

const ROUNDS = Number(process.env.ROUNDS ?? 15)
const WARM_UP_ROUNDS = 2
const NAMES = ['a', 'b', 'c']

const CASES = [
  { title: 'three keys change', updates: 3, goal: 5 },
  { title: 'no-op', updates: 0, goal: 40 },
]

/** Sets three keys, one resource a key, and says how many resources changed. */
type Side = (value: string) => Promise<number>

export async function benchChanges(rig: Rig): Promise<void> {
  const { sandbox, config, client, receiver } = rig
  const target = new Target('sandbox', config.targets.sandbox ?? { approval: 'never' }, sandbox.folder)
  const stock = await startStockPulumi(target, join(sandbox.folder, 'stock'), 'benchmark')
  const sides: Record<string, Side> = {
    async stock(value) {
      const stack = await stock.stack('bench', async () => {
        for (const name of NAMES)
          new StockResource('consul:index/keys:Keys', name, { keys: [{ path: `stock/${name}`, value }] })
      })
      return (await stack.up()).summary.resourceChanges?.update ?? 0
    },
    async stackhand(value) {
      const resources = keyResources(Object.fromEntries(NAMES.map((name) => [`stackhand/${name}`, value])))
      const { id } = await client.submit({ stack: 'bench', resources, callback: { url: receiver.url } })
      const { data } = await receiver.callbackFor(id)
      if (data.error) throw new Error(data.error.message)
      return data.changes.filter(({ op }) => op === 'update').length
    },
  }
  try {
    const times = await measure(rig, sides)
    const rows = CASES.map(({ title, goal }) => {
      const [theirs, ours] = [spread(times.get(`stock${title}`)), spread(times.get(`stackhand${title}`))]
      const ratio = theirs.median / ours.median
      return [title, theirs.text, ours.text, `${ratio.toFixed(1)}x`, verdict(`${goal}x`, ratio >= goal)]
    })
    printTable([['MEDIAN MS (RANGE)', 'STOCK AUTOMATION API', 'STACKHAND', 'FASTER', 'GOAL'], ...rows])
  } finally {
    stock.stop()
    await target.close()
  }
}

async function measure(rig: Rig, sides: Record<string, Side>): Promise<Map<string, number[]>> {
  const times = new Map<string, number[]>()
  for (const apply of Object.values(sides)) await apply('first')
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    const value = `round ${round}`
    for (const { title, updates } of CASES) {
      for (const [side, apply] of Object.entries(sides)) {
        const started = performance.now()
        const updated = await apply(value)
        const ms = performance.now() - started
        if (updated !== updates || !(await allHold(rig, side, value))) throw new Error(`${side} got "${title}" wrong`)
        if (round >= 0) times.set(side + title, [...(times.get(side + title) ?? []), ms])
      }
    }
  }
  return times
}

async function allHold({ consul }: Rig, prefix: string, value: string): Promise<boolean> {
  const keys = await consul<{ Value: string }[]>(`/v1/kv/${prefix}/?recurse`)
  return keys.length === NAMES.length && keys.every(({ Value }) => atob(Value) === value)
}
