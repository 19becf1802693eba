import { type Fingerprint, fingerprintOf } from '../../core/config/fingerprint.ts'
import type { Config } from '../../core/config/schema.ts'
import { providerBlocks } from '../../core/config/target.ts'
import { generateKey, Keyring } from '../../core/crypto/keyring.ts'
import { describeProblem } from '../../core/input/problems.ts'
import { printable } from '../../core/render/text.ts'
import { parseBytes } from '../../core/util/byte-size.ts'
import { messageOf, StackhandError } from '../../core/util/errors.ts'
import { findProgram } from '../../infra/toolchain/ensure.js'
import { nodeProblem, PROGRAMS, versionOf } from '../../infra/toolchain/programs.js'
import { Processes } from '../../store/admin/processes.ts'
import { inspectRedis, withStore } from '../../store/maintenance/inspect.ts'
import type { Store } from '../../store/store.ts'
import { signerFor } from '../../workers/outbox/webhook-sender.ts'
import type { Finding } from '../../workers/providers/host.ts'
import { loadProviders } from '../../workers/providers/load.ts'
import { Target } from '../../workers/providers/target.ts'
import type { Plugins } from '../../workers/providers/terraform/plugins.ts'
import { RunnerPool } from '../../workers/pulumi/runner-pool.ts'
import { testEngine } from '../../workers/pulumi/self-test.ts'
import { StateCipher } from '../../workers/state/cipher.ts'
import { openBackend } from '../../workers/state/open-backend.ts'
import { refuseIfVanished } from '../../workers/state/vanished.ts'
import { type ConfigOption, configPath, environmentOrDev, loadConfig } from '../settings.ts'
import { checkCluster } from '../target.ts'
import { EXIT, paint, print } from '../terminal.ts'

export async function doctor(options: ConfigOption): Promise<void> {
  const env = environmentOrDev(options)
  const keyring = (): Keyring => new Keyring(env.STACKHAND_KEY)
  await check('Node', () => {
    const problem = nodeProblem(process.versions)
    if (problem) throw new Error(`${problem}. ${PROGRAMS.node.manual}`)
    return process.version
  })
  await check('Pulumi', checkPulumi)
  await check('Key', () => `STACKHAND_KEY has the ID ${keyring().id}`)
  let redisAnswers = false
  await check('Redis', async () => {
    if (!env.STACKHAND_REDIS_URL) {
      return { warning: 'STACKHAND_REDIS_URL is not set. "serve" and "worker" need it; "dev" starts its own Redis' }
    }
    const risks = await inspectRedis(env.STACKHAND_REDIS_URL, keyring())
    redisAnswers = true
    const warnings = risks.map(({ message }) => message)
    return warnings.length > 0 ? { warning: warnings.join('. ') } : 'answers, keeps its data and evicts nothing'
  })
  let loaded: ReturnType<typeof loadConfig> | undefined
  await check('Config', () => {
    loaded = loadConfig(options, true)
    return configPath(options)
  })
  if (!loaded) return
  const { config, written, folder } = loaded
  if (redisAnswers) {
    await check('Processes', () =>
      withStore(env.STACKHAND_REDIS_URL, keyring(), (store) => checkProcesses(store, fingerprintOf(written, config))),
    )
    await check('Storage', () => withStore(env.STACKHAND_REDIS_URL, keyring(), (store) => checkStorage(store, config)))
  }
  await check('State', async () => {
    const backend = await openBackend(config.state.backend, folder, env)
    try {
      if (redisAnswers) await withStore(env.STACKHAND_REDIS_URL, keyring(), (store) => refuseIfVanished(store, backend))
      await backend.prepare()
    } finally {
      backend.close()
    }
    return `${backend.title} can be written`
  })
  await check('Callbacks', () => {
    if (config.callbacks.allow.length === 0) return 'none are allowed; list their URLs under callbacks.allow'
    signerFor(env.STACKHAND_CALLBACK_SECRET)
    return `signed, to ${config.callbacks.allow.join(', ')}`
  })
  for (const [name, settings] of Object.entries(config.targets)) {
    for (const kind of Object.keys(providerBlocks(settings))) {
      await check(`Target ${name}, ${kind}`, async () => {
        const target = new Target(name, settings, folder)
        return checkCluster(target, kind).finally(() => target.close())
      })
    }
  }
  if (Object.keys(config.providers).length > 0) await checkPlugins(config, folder)
}

async function checkProcesses({ db }: Store, fingerprint: Fingerprint): Promise<Finding> {
  const all = await new Processes(db).compare(fingerprint)
  const others = all.flatMap(({ name, differs }) =>
    differs.length > 0 ? `${name} differs in ${differs.join(', ')}` : [],
  )
  if (others.length === 0) return all.length > 0 ? `${all.length} running, with this config` : 'none is running'
  const advice = 'Give them this file and send them SIGHUP; their logs say if they refuse it'
  return {
    warning: printable(
      `${others.length} of ${all.length} disagree with this config: ${others.sort().join('; ')}. ${advice}`,
    ),
  }
}

async function checkStorage({ metrics }: Store, { limits }: Config): Promise<Finding> {
  const fullest = await metrics.fullestCaller()
  if (!fullest) return 'no request is stored'
  const percent = Math.floor((100 * fullest.bytes) / parseBytes(limits.storage))
  const found = `"${fullest.caller}" has the most in Redis, ${percent}% of limits.storage (${limits.storage})`
  return percent < 80 ? found : { warning: printable(`${found}. Raise that, or shorten retention.requests`) }
}

async function checkPlugins(config: Config, folder: string): Promise<void> {
  let plugins: Plugins | undefined
  await check('Providers', async () => {
    ;({ plugins } = await loadProviders(config, folder, new Keyring(generateKey())))
    return (
      Object.keys(plugins?.schemas ?? {})
        .map((name) => `${name} ${config.providers[name]?.version}`)
        .join(', ') || 'no target uses one'
    )
  })
  for (const name of Object.keys(config.targets)) {
    for (const [kind, { client }] of plugins?.connect(name) ?? []) {
      await check(`Target ${name}, ${kind}`, () => client.confirmAnswering().then(() => 'takes its settings'))
    }
  }
  await plugins?.close()
}

/** `look` gives what it found, or a warning, or throws what is wrong and how to fix it. */
async function check(title: string, look: () => Finding | Promise<Finding>): Promise<void> {
  try {
    const finding = await look()
    if (typeof finding === 'string') print(`${paint('added', 'ok  ')} ${title}: ${printable(finding)}`)
    else print(`${paint('changed', 'warn')} ${title}: ${finding.warning}`)
  } catch (error) {
    const problems = error instanceof StackhandError ? error.problems?.map(describeProblem).join('; ') : undefined
    print(`${paint('removed', 'FAIL')} ${title}: ${printable(problems ?? messageOf(error))}`)
    process.exitCode = EXIT.failed
  }
}

async function checkPulumi(): Promise<Finding> {
  const pulumi = findProgram('pulumi', PROGRAMS.pulumi)
  if (!pulumi) return { warning: `not found; "worker" and "dev" try to install it. ${PROGRAMS.pulumi.manual}` }
  const pool = new RunnerPool(pulumi)
  await testEngine(pool, await StateCipher.derive(new Keyring(generateKey()))).finally(() => pool.close())
  return `v${versionOf(pulumi)} at ${pulumi} ran a test stack`
}
