import { job, jobFile, keys, namespace, prefix, token } from '../support/documents.ts'

const NOTHING = { keys: {}, namespaces: {}, policies: {}, tokens: [] }

/** A stack's requests. Each change comes with the objects that the targets should hold after it. */
export function workloadOf(stack, count, random, hasJob) {
  return Array.from({ length: count }, (_, number) => {
    const action =
      number === 0 ? 'apply' : random.pick([...Array(16).fill('apply'), 'plan', 'plan', 'check', 'destroy'])
    const cancel = number > 0 && random.chance(0.04)
    if (action === 'check') return { number, cancel, body: { stack, action } }
    if (action === 'destroy') return { number, cancel, body: { stack, action }, objects: NOTHING }
    const { resources, objects } = documentOf(stack, number, random)
    if (hasJob && number % 6 < 4) addJob(stack, number, resources, objects)
    const isScheduled = action === 'apply' && !cancel && number % 10 === 4
    return {
      number,
      cancel,
      isScheduled,
      body: { stack, action, resources },
      objects: action === 'apply' ? objects : undefined,
    }
  })
}

/** A job whose updates have a canary, and a key that is written only once that is promoted. */
function addJob(stack, number, resources, objects) {
  const [id, mark] = [`${stack}-web`, `request ${number}`]
  resources.web = job(jobFile(id, { update: 'canary = 1', task: `env { MARK = "${mark}" }` }))
  resources.route = keys({ [`${stack}/route`]: mark }, { dependsOn: ['web'] })
  objects.jobs = { [id]: [mark] }
  objects.keys[`${stack}/route`] = mark
}

/** Resources come, go, move and are replaced. What they write holds the request's number, which shows their order. */
function documentOf(stack, number, random) {
  const mark = `request ${number}`
  const objects = structuredClone(NOTHING)
  const own = { [`${stack}/mark`]: mark, [`${stack}/${random.pick(['a', 'b'])}`]: mark }
  const resources = { [random.pick(['first', 'first', 'renamed'])]: keys(own) }
  Object.assign(objects.keys, own)
  const after = () => ({ dependsOn: random.chance(0.5) ? [Object.keys(resources).at(-1)] : [] })

  if (random.chance(0.7)) {
    const name = `${stack}-${random.pick(['x', 'y'])}`
    resources.space = namespace({ name, description: mark }, after())
    objects.namespaces[name] = mark
  }
  if (random.chance(0.5)) {
    const properties = { name: `${stack}-policy`, description: mark, rulesHcl: 'node { policy = "read" }' }
    resources.policy = { type: 'nomad:AclPolicy', properties, options: after() }
    objects.policies[properties.name] = mark
  }
  for (const name of ['token1', 'token2'].filter(() => random.chance(0.6))) {
    const hours = random.between(1, 3)
    resources[name] = token({ name: `${stack}-${name}`, expirationTtl: `${hours}h` }, after())
    objects.tokens.push(`${stack}-${name} for ${hours}h0m0s`)
  }
  if (random.chance(0.5)) {
    const [folder, subkey] = [`${stack}/${random.pick(['p', 'q'])}/`, random.pick(['k', 'l'])]
    resources.tree = prefix(folder, { [subkey]: mark }, after())
    objects.keys[folder + subkey] = mark
  }
  return { resources, objects }
}
