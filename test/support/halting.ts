// A worker that loads this file signals itself at one named step of a run. The product has no hooks for it.
import { writeSync } from 'node:fs'

const method = (file, owner, name) => async () => [(await import(`../../${file}.ts`))[owner].prototype, name]
const [claims, lifecycle] = ['Claims', 'Lifecycle'].map(
  (owner) => (name) => method(`core/store/${owner.toLowerCase()}`, owner, name),
)
const noted = (_lease, _stack, _keys, _name, note) => note.entry.type.endsWith('AclToken')
let hasNoted = false

/** In the order of a run. `if` looks at the call's arguments. */
export const STEPS = {
  'job taken': { before: lifecycle('begin') },
  'lease taken': { after: lifecycle('begin') },
  'state taken over': { after: method('workers/state/file-backend', 'FileBackend', 'takeOver') },
  'create noted': { after: claims('take'), if: noted },
  'create made': { before: claims('take'), if: (...args) => noted(...args) && args[4].done },
  'ID noted': { after: claims('take'), if: (...args) => noted(...args) && args[4].done },
  'delete made': { after: method('workers/engine/gate', 'Gate', 'remove') },
  'engine done': { before: method('workers/changes/open-stack', 'OpenStack', 'publish') },
  'state published': { before: method('core/store/stacks', 'Stacks', 'save') },
  'record stored': { before: claims('reconcile') },
  'claims reconciled': { before: lifecycle('finish') },
  'status stored': { before: method('core/store/queues', 'Queues', 'deliver') },
  'callback sent': { before: method('core/store/deliveries', 'Deliveries', 'update') },
}

const ALL = { ...STEPS, 'lease confirmed': { after: lifecycle('renew'), if: () => hasNoted } }

/** The environment for such a worker. */
export const haltingAt = (step, signal) => ({ NODE_OPTIONS: `--import=${import.meta.url}`, HALT: `${step},${signal}` })

async function wrap(locate, around) {
  const [prototype, name] = await locate()
  const original = prototype[name]
  prototype[name] = function (...args) {
    return around(args, () => original.apply(this, args))
  }
}

if (process.env.HALT) {
  const [name, signal] = process.env.HALT.split(',')
  const step = ALL[name]
  let halted = false
  const halt = (args) => {
    if (halted || !(step.if?.(...args) ?? true)) return
    halted = true
    writeSync(2, `halting at ${name}\n`)
    process.kill(process.pid, signal)
  }
  await wrap(claims('take'), (_args, call) =>
    call().finally(() => {
      hasNoted = true
    }),
  )
  await wrap(step.before ?? step.after, async (args, call) => {
    if (step.before) halt(args)
    const result = await call()
    halt(args)
    return result
  })
}
