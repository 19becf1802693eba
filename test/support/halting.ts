// A worker that loads this file signals itself at one named step of a run. The product has no hooks for it.
import { writeSync } from 'node:fs'
import { Deliveries } from '../../store/outbox/deliveries.ts'
import { Lifecycle } from '../../store/requests/lifecycle.ts'
import { Suspensions } from '../../store/requests/suspensions.ts'
import { Rollouts } from '../../store/rollouts/rollouts.ts'
import { Claims } from '../../store/stacks/claims.ts'
import { Stacks } from '../../store/stacks/stacks.ts'
import { Gate } from '../../workers/apply/gate.ts'
import { OpenStack } from '../../workers/attempt/open-stack.ts'
import { FileBackend } from '../../workers/state/file-backend.ts'

function method(owner, name) {
  if (typeof owner.prototype[name] !== 'function') throw new Error(`${owner.name} has no method "${name}" to halt at`)
  return [owner.prototype, name]
}
const [claims, lifecycle] = [Claims, Lifecycle].map((owner) => (name) => method(owner, name))
const noted = (_lease, _stack, _keys, _name, note) => note.entry.type.endsWith('AclToken')
let hasNoted = false

/** In the order of a run. `if` looks at the call's arguments. */
export const STEPS = {
  'job taken': { before: lifecycle('begin') },
  'lease taken': { after: lifecycle('begin') },
  'state taken over': { after: method(FileBackend, 'takeOver') },
  'create noted': { after: claims('take'), if: noted },
  'create made': { before: claims('take'), if: (...args) => noted(...args) && args[4].done },
  'ID noted': { after: claims('take'), if: (...args) => noted(...args) && args[4].done },
  'delete made': { after: method(Gate, 'remove') },
  'engine done': { before: method(OpenStack, 'publish') },
  'state published': { before: method(Stacks, 'save') },
  'record stored': { before: claims('reconcile') },
  'claims reconciled': { before: lifecycle('finish') },
  'status stored': { after: lifecycle('finish') },
  'callback sent': { before: method(Deliveries, 'update') },
}

/** Those of a request that has to wait for its window, or for a freeze. */
export const HOLD_STEPS = {
  'hold decided': { before: lifecycle('hold') },
  'hold stored': { after: lifecycle('hold') },
}

const asksForPromotion = (_id, _lease, { status }) => status === 'awaiting_promotion'

/** Those of a request that waits for a deployment with canaries, in their order. */
export const WAIT_STEPS = {
  'wait decided': { before: method(Suspensions, 'suspend') },
  'canaries seen': { before: method(Suspensions, 'suspend'), if: asksForPromotion },
  'promotion asked for': { after: method(Suspensions, 'suspend'), if: asksForPromotion },
  'promotion made': { before: method(Suspensions, 'suspend'), if: (...args) => args[2].promotions > 0 },
  'wait over': { before: method(OpenStack, 'publish') },
}

/** Those of a move, in their order. */
export const MOVE_STEPS = {
  'move noted': { after: lifecycle('noteBegun') },
  'other state published': { before: method(Stacks, 'save'), if: (_lease, _stack, revision) => revision !== undefined },
  'other record stored': { before: claims('transfer') },
  'claims transferred': { after: claims('transfer') },
  'own record stored': { before: claims('reconcile'), if: (_lease, _stack, keys) => keys.length === 0 },
}

const ALL = {
  ...MOVE_STEPS,
  ...STEPS,
  ...HOLD_STEPS,
  ...WAIT_STEPS,
  'wave sent': { before: method(Rollouts, 'save'), if: ({ rollout }) => rollout.members.some(({ apply }) => apply) },
  'lease confirmed': { after: lifecycle('renew'), if: () => hasNoted },
}

/** The environment for such a worker. */
export const haltingAt = (step, signal) => ({ HALT: `${step},${signal}` })

function wrap([prototype, name], around) {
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
  wrap(claims('take'), (_args, call) =>
    call().finally(() => {
      hasNoted = true
    }),
  )
  wrap(step.before ?? step.after, async (args, call) => {
    if (step.before) halt(args)
    const result = await call()
    halt(args)
    return result
  })
}
