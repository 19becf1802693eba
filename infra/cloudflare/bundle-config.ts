// Wrangler runs this before each build. It writes the part of the config that functions need, and no target's settings or secret.
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { dirname, resolve } from 'node:path'
import { resolveConfig, withoutExtensions } from '../../core/config/resolve.ts'
import type { Config } from '../../core/config/schema.ts'
import { BLANK_BLOCKS } from '../../core/config/target.ts'
import { decodeText } from '../../core/input/decode.ts'
import { parseText } from '../../core/input/parse.ts'
import { MissingFile, messageOf } from '../../core/util/errors.ts'
import { isPlainObject, mapValues, type Properties } from '../../core/util/json.ts'
import { child, formatPath, type Path } from '../../core/util/paths.ts'

const source = resolve(process.env.STACKHAND_CONFIG || 'stackhand.yaml')
const output = resolve('.stackhand/cloudflare/config.json')
function readBytes(path: string): Buffer {
  const file = resolve(dirname(source), path)
  if (!existsSync(file)) throw new MissingFile()
  return readFileSync(file)
}
const readFile = (path: string): string => decodeText(readBytes(path))

/** `{ env: NAME }` stays, to be read from the Worker's variables and secrets. */
function withFiles(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(withFiles)
  if (!isPlainObject(value)) return value
  const isFile = typeof value.file === 'string' && Object.keys(value).length === 1
  return isFile ? readFile(String(value.file)).trim() : mapValues(value, withFiles)
}

/** Only workers call git hosts. Functions leave this reference unread, and a config needs one to be whole. */
function withoutGitCredentials(hook: Properties): Properties {
  return hook?.repositories ? { ...hook, app: undefined, token: { env: 'UNUSED' } } : hook
}

/** Only workers send messages. The functions just have to know which routes have headers. */
function withoutNotifyCredentials(routes: unknown): unknown {
  if (!Array.isArray(routes)) return routes
  return routes.map(({ headers, secrets: _, ...route }) => ({ ...route, headers: headers && {} }))
}

/** Whoever may read the Worker's code, or any of its earlier versions, could read a secret that is written into it. */
function refuseSecretsInCode({ hooks = {}, console, wake = [] }: Config, written: unknown): void {
  const fieldsOf = (section: object | undefined, at: Path, isSecret: RegExp): Path[] =>
    Object.keys(section ?? {}).flatMap((name) => (isSecret.test(name) ? [[...at, name]] : []))
  const exposed = [
    ...Object.entries(hooks).flatMap(([name, hook]) => fieldsOf(hook, ['hooks', name], /secret$|^botToken$/i)),
    ...fieldsOf(console.oidc, ['console', 'oidc'], /^clientSecret$/),
    ...wake.flatMap(({ headers }, at) => fieldsOf(headers, ['wake', at, 'headers'], /auth|token|key|secret|cookie/i)),
  ].filter((path) => typeof child(path.reduce(child, written), 'env') !== 'string')
  if (exposed.length === 0) return
  const advice = 'give each as { env: NAME }, and put NAME into the secrets file'
  throw new Error(`${exposed.map(formatPath).join(', ')} would be written into the Worker's code; ${advice}`)
}

try {
  const parsed = parseText(readFile(source), 'invalid_config')
  const config = resolveConfig(parsed, { readFile, readBytes, credentials: false })
  // `wrangler dev` runs the code on this machine.
  if (process.env.WRANGLER_COMMAND !== 'dev') refuseSecretsInCode(config, parsed.value)
  const written = withoutExtensions(parsed.value) as Record<string, Record<string, Properties>>
  const { targets, state: _, secrets: __, hooks, ...shared } = written
  const bare = mapValues(targets ?? {}, ({ approval, watch, drift, ...blocks }) => ({
    approval,
    watch,
    drift,
    ...mapValues(BLANK_BLOCKS, (blank, name) => blocks[name] && blank),
    providers: blocks.providers && mapValues(blocks.providers as Properties, () => ({})),
  }))
  mkdirSync(dirname(output), { recursive: true })
  const templates = mapValues(written.templates ?? {}, (entry, name) => {
    const { files } = config.templates[name] ?? {}
    return files ? { ...(child(entry, 'source') ? entry : { source: entry }), files } : entry
  })
  const bundled = withFiles({
    ...shared,
    templates,
    notify: withoutNotifyCredentials(shared.notify),
    targets: bare,
    hooks: mapValues(hooks ?? {}, withoutGitCredentials),
  })
  writeFileSync(`${output}.new`, JSON.stringify(bundled))
  renameSync(`${output}.new`, output)
} catch (error) {
  console.error(`${source}: ${messageOf(error)}\nSTACKHAND_CONFIG names the config file to bundle.`)
  process.exitCode = 1
}
