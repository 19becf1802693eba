import { stringify } from 'yaml'
import { Access } from '../../core/access/access.ts'
import { sourcesOf } from '../../core/config/hooks.ts'
import type { Config } from '../../core/config/schema.ts'
import { describeProblem, Problems } from '../../core/input/problems.ts'
import { suggest } from '../../core/input/suggest.ts'
import { printable } from '../../core/render/text.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { own, type Properties } from '../../core/util/json.ts'
import {
  itemsOf,
  type Mapped,
  mapItem,
  principalOfSource,
  requireFewEnough,
} from '../../integrations/webhook/mapping.ts'
import { payloadsOf } from '../../integrations/webhook/payload.ts'
import { intentOf, requireAction } from '../../services/requests/intent.ts'
import { validateRequest } from '../../services/requests/validate.ts'
import { registryFor } from '../../stacks/terraform/provider.ts'
import { readBytes } from '../files.ts'
import { type ConfigOption, loadConfig } from '../settings.ts'
import { EXIT, inFile, paint, print, printJson } from '../terminal.ts'
import { previewMessages } from './notify-test.ts'

interface TestOptions extends ConfigOption {
  header?: [string, string][]
  current?: Properties
  json?: boolean
}

interface Verdict {
  outcome: 'accepted' | 'ignored' | 'refused'
  request?: Properties
  reason?: string
}

const TONES = { accepted: 'added', ignored: 'quiet', refused: 'removed' } as const

/** Needs no secret and no server, so all that it knows of a stack is what `--current` says. */
export function testHook(name: string, file: string, options: TestOptions): void {
  const { config } = loadConfig(options, [])
  const sources = sourcesOf(config.hooks)
  const source = own(sources, name)
  if (!source && name === 'notify') {
    previewMessages(config, file, options.json)
    return
  }
  if (!source) {
    const isCoded = Object.hasOwn(config.hooks, name)
    const message = isCoded ? `${name} has no mapping to test` : `there is no hook "${name}"`
    throw new StackhandError('not_found', message + suggest(name, Object.keys(sources)))
  }
  const access = new Access(principalOfSource(name, source), config)
  const payloads = inFile(file, () => payloadsOf(readBytes(file), new Headers(options.header), source))
  const mapped = payloads
    .flatMap((payload) => itemsOf(source, payload))
    .map((item) => ('facts' in item ? mapItem(item, options.current ?? {}) : item))
  requireFewEnough(new Set(mapped.flatMap((one) => ('key' in one && !one.ignored ? one.key : []))).size)
  const results = mapped.map((one) => verdictOn(one, access, config))

  if (options.json) printJson({ results })
  for (const { outcome, request, reason } of options.json ? [] : results) {
    const why = reason ?? `this would be sent as ${access.name}, with the role ${source.role}`
    print(`${paint(TONES[outcome], outcome)}: ${printable(why)}`)
    if (request) print(printable(stringify(request).trimEnd().replace(/^/gm, '  ')))
  }
  if (results.some(({ outcome }) => outcome === 'refused')) process.exitCode = EXIT.failed
}

function verdictOn(mapped: Mapped, access: Access, config: Config): Verdict {
  if ('error' in mapped) return { outcome: 'refused', reason: mapped.error.message }
  if (!('key' in mapped) || mapped.ignored) return { outcome: 'ignored', reason: mapped.ignored }
  const { request } = mapped
  const targets = typeof request.target === 'string' ? [request.target] : Object.keys(config.targets)
  // Where the request names no target, the stack's own decides, and that may be any.
  const faults = targets.map((target) => faultOn(target, request, access, config))
  return faults.includes(undefined)
    ? { outcome: 'accepted', request }
    : { outcome: 'refused', request, reason: faults[0] }
}

function faultOn(target: string, body: Properties, access: Access, config: Config): string | undefined {
  const [problems, registry] = [new Problems(), registryFor(config.providers)]
  try {
    const request = { ...validateRequest(registry, body, problems).request, target }
    if (!own(config.targets, target)) {
      problems.add(['target'], `unknown target "${target}"${suggest(target, Object.keys(config.targets))}`)
    }
    problems.throwIfAny()
    const asker = { access, config, place: { stack: request.stack, target } }
    requireAction(request, asker)
    if (request.template) intentOf(registry, request, undefined, asker, problems)
    problems.throwIfAny()
    return undefined
  } catch (error) {
    if (!(error instanceof StackhandError)) throw error
    return error.problems?.map(describeProblem).join('; ') ?? error.message
  }
}
