import { fresh } from '../../support/servers.ts'

/** A step is taken only when no case is still short of it. */
const ORDER = ['preview', 'check', 'apply', 'release', 'import', 'checkImported', 'destroy']

/**
 * Lets the cases of one target share a stack, and take each step together, since a run of the engine or a check of the
 * whole stack costs far more than what one case does in it. Nothing is written while any case is between two steps.
 */
export function lockstep(app, target, preview) {
  const [first, second] = [fresh(), fresh()]
  const resources = {}
  let [members, parked] = [0, []]

  function applyTo(stack) {
    const outputs = Object.fromEntries(Object.keys(resources).map((name) => [name, `\${${name}.id}`]))
    return app.apply(stack, resources, { target, outputs })
  }
  const TAKE = {
    preview: () => preview(first, resources),
    check: () => app.check(first),
    apply: () => applyTo(first),
    release: () => app.succeed({ stack: first, action: 'release' }),
    import: () => applyTo(second),
    checkImported: () => app.check(second),
    destroy: () => app.destroy(second),
  }

  function goOnIfAllWait() {
    if (parked.length === 0 || parked.length < members) return
    const step = ORDER.find((one) => parked.some((waiter) => waiter.step === one))
    const going = parked.filter((waiter) => waiter.step === step)
    parked = parked.filter((waiter) => waiter.step !== step)
    for (const { name, declaration } of going) resources[name] = declaration ?? resources[name]
    const taken = TAKE[step]()
    for (const { resolve } of going) resolve(taken)
  }

  /** Runs one case, whose resource has this name. */
  return async function join(name, work) {
    members++
    const take = (step, declaration?) =>
      new Promise((resolve) => {
        parked.push({ step, name, declaration, resolve })
        goOnIfAllWait()
      })
    try {
      await work({ first, take })
    } finally {
      delete resources[name]
      members--
      goOnIfAllWait()
    }
  }
}
