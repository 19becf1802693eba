import { status } from '@grpc/grpc-js'
import { Problems } from '../../../core/input/problems.ts'
import { asLists, placesWith, shapeOf } from '../../../core/input/shape.ts'
import { validate } from '../../../core/input/validate.ts'
import { hasCode, StackhandError } from '../../../core/util/errors.ts'
import { isPlainObject, type Properties } from '../../../core/util/json.ts'
import { child } from '../../../core/util/paths.ts'
import { Unanswered } from '../../../stacks/provider/api.ts'
import { inputsSchema } from '../../../stacks/terraform/shapes.ts'
import { toConfig } from '../../../stacks/terraform/values.ts'
import { errorIn } from './diagnostics.ts'
import type { Installed } from './installed.ts'
import { pack } from './msgpack.ts'
import { PluginProcess } from './process.ts'
import type { CallName, Reply } from './protocol.ts'

export const CALL_TIMEOUT_MS = 120_000
/** For a provider of which we do not know how long the credentials last that it derives. AWS's shortest is 15 minutes. */
const USUAL_CREDENTIALS_MS = 15 * 60_000
const SERVER_SETTINGS = ['address', 'host', 'port', 'endpoint', 'url', 'uri', 'base_url', 'server']
const SECRET_SETTING = /(token|password|secret|secret_id|key|key_pem|jwt|auth|credentials|value|headers)$/

/** The oldest Terraform that has all that we use. */
const TERRAFORM_VERSION = '1.11.0'
export const CAPABILITIES = { writeOnlyAttributesAllowed: true }

export type Call = (name: CallName, request: object, timeoutMs?: number) => Promise<Reply>

interface Running {
  process: PluginProcess
  configured: Promise<void>
  usableUntil: number
  users: number
}

/** One provider, configured for one target. Its process is started when it is first needed, and then kept warm. */
export class Plugin {
  readonly title: string
  readonly installed: Installed
  /** Tells servers apart in claims. */
  readonly cluster: string
  /** To be kept out of every message. */
  readonly secrets: unknown[]
  private readonly settings: Properties
  private readonly folder: string
  private readonly all = new Set<Running>()
  private current: Running | undefined
  private isClosed = false

  constructor(name: string, target: string, installed: Installed, written: Properties, folder: string) {
    const { schema, rules } = installed
    const { cluster, ...own } = written
    const [settings, problems] = [inputsSchema(schema.settings, {}), new Problems()]
    const at = ['targets', target, 'providers', name]
    this.settings = validate(
      settings,
      asLists(shapeOf(settings), 'cluster' in schema.settings ? written : own),
      problems,
      at,
    )
    const [required] = rules.server ?? []
    if (required && !this.settings[required]) problems.add([...at, required], 'is required')
    problems.throwIfAny('invalid_config')
    this.title = `the ${name} provider of target "${target}"`
    this.installed = installed
    this.folder = folder
    const server = (rules.server ?? SERVER_SETTINGS).flatMap((setting) => this.settings[setting] ?? []).join(' ')
    this.cluster = `providers.${name} ${cluster ?? (server.replace(/\w+:\/\/([^/@]*@)?|\/+(?= |$)/g, '') || target)}`
    const sensitive = placesWith('secret', shapeOf(settings), this.settings)
    this.secrets = [
      ...sensitive.map((path) => path.reduce<unknown>(child, this.settings)),
      ...secretsByName(this.settings),
    ]
  }

  /** Gives `work` a process that is ready, and is not stopped before the work is done. */
  async using<Result>(work: (call: Call) => Promise<Result>): Promise<Result> {
    if (this.isClosed) throw new Unanswered('target_unreachable', 'the worker is stopping')
    if (this.current && Date.now() >= this.current.usableUntil) this.retire(this.current)
    this.current ??= this.start()
    const running = this.current
    running.users++
    try {
      await running.configured
      return await work((...call) => this.call(running.process, ...call))
    } catch (error) {
      // A new process logs in again, which helps if what this one has derived was revoked.
      if (error instanceof Died || hasCode(error, 'target_refused', 'timed_out')) this.retire(running)
      throw error
    } finally {
      running.users--
      if (running !== this.current) this.retire(running)
    }
  }

  async close(): Promise<void> {
    this.isClosed = true
    await Promise.all([...this.all].map(({ process }) => process.stop()))
  }

  private start(): Running {
    const process = new PluginProcess(this.installed.program, this.folder)
    const lastsMs = this.installed.rules.credentialsLastMs?.(this.settings) ?? USUAL_CREDENTIALS_MS
    // The second half is left for the calls that are under way.
    const running = { process, configured: this.configure(process), usableUntil: Date.now() + lastsMs / 2, users: 0 }
    this.all.add(running)
    running.configured.catch(() => this.retire(running))
    void process.exited.then(() => this.all.delete(running) && this.retire(running))
    return running
  }

  private retire(running: Running): void {
    if (this.current === running) this.current = undefined
    if (running.users === 0) void running.process.stop()
  }

  private async configure(process: PluginProcess): Promise<void> {
    const fields = this.installed.schema.settings
    const config = pack(fields, toConfig(fields, this.settings))
    await this.call(process, 'loadSchema', {})
    const request = { config, terraformVersion: TERRAFORM_VERSION, capabilities: CAPABILITIES }
    for (const name of ['validateSettings', 'configure'] as const) {
      const error = errorIn(this.title, await this.call(process, name, request), 'invalid_config')
      if (error) throw error
    }
  }

  private async call(process: PluginProcess, name: CallName, request: object, timeoutMs = CALL_TIMEOUT_MS) {
    return process.call(name, request, timeoutMs).catch((error): never => {
      if (error instanceof StackhandError) throw error
      if (error.code === status.UNKNOWN)
        throw new StackhandError('target_rejected', `${this.title} says: ${error.details}`)
      if (error.code !== status.DEADLINE_EXCEEDED)
        throw new Died('target_unreachable', `${this.title} has crashed or was killed`)
      if (name !== 'apply') throw new Unanswered('target_unreachable', `${this.title} did not answer in time`)
      throw new StackhandError('timed_out', `gave up waiting for ${this.title}; customTimeouts sets the limit`)
    })
  }
}

/** The plugin ended in the middle of a call. */
export class Died extends Unanswered {}

/** Many providers do not mark their own token as sensitive. */
function secretsByName(value: unknown): unknown[] {
  if (!Array.isArray(value) && !isPlainObject(value)) return []
  return Object.entries(value).flatMap(([name, item]) => (SECRET_SETTING.test(name) ? [item] : secretsByName(item)))
}
