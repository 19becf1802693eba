import { milliseconds } from '../../../core/util/duration.ts'
import { hasCode } from '../../../core/util/errors.ts'
import type { Properties } from '../../../core/util/json.ts'
import { type Call as HttpCall, isRefusal } from '../../../stacks/provider/api.ts'
import type { ObjectState, PluginApi, PluginChange, PluginWriteApi } from '../../../stacks/terraform/plugin-api.ts'
import type { Fields } from '../../../stacks/terraform/schema.ts'
import { toConfig } from '../../../stacks/terraform/values.ts'
import { CallQueue } from '../call-queue.ts'
import type { Bounds } from '../http-client.ts'
import { CANNOT_IMPORT, errorIn, NOTHING_TO_IMPORT, pathOf } from './diagnostics.ts'
import { pack, unpack } from './msgpack.ts'
import { CAPABILITIES, type Call, Died, type Plugin } from './plugin.ts'
import type { CallName, Reply, WireObject } from './protocol.ts'

/** As many as Terraform makes at once. */
const CALLS_AT_ONCE = 10
const CALLS_THE_SERVER: CallName[] = ['read', 'readData']
const JUDGES_THE_DOCUMENT: CallName[] = ['validate', 'validateData', 'plan']

type Around = <Reply>(call: HttpCall, make: () => Promise<Reply>) => Promise<Reply>

export interface PluginClient extends PluginApi {
  /** The API that can write, where each write goes through `around`. */
  writingThrough(around: Around): PluginWriteApi
}

export function pluginClient(plugin: Plugin, digest: PluginApi['digest'], bounds: Bounds = {}): PluginClient {
  const { schema, rules } = plugin.installed
  const queue = new CallQueue(bounds.connections ?? CALLS_AT_ONCE)
  const fieldsOf = (typeName: string): Fields => schema.resources[typeName]?.fields ?? {}

  /** A call that changes nothing, and so is made again if a new process may do better. */
  function ask(name: CallName, request: object): Promise<Reply> {
    const attempt = async (call: Call): Promise<Reply> => {
      if (CALLS_THE_SERVER.includes(name)) await bounds.pace?.()
      const reply = await call(name, request)
      const error = errorIn(plugin.title, reply, JUDGES_THE_DOCUMENT.includes(name) ? 'invalid_document' : undefined)
      return error ? Promise.reject(error) : reply
    }
    const again = (error: unknown): Promise<Reply> =>
      error instanceof Died || hasCode(error, 'target_refused') ? plugin.using(attempt) : Promise.reject(error)
    return queue.run(() => plugin.using(attempt).catch(again))
  }

  function objectIn(typeName: string, { state, private: data }: WireObject = {}): ObjectState | undefined {
    const attributes = unpack(fieldsOf(typeName), state)
    return attributes && { attributes, private: data?.toString('base64') ?? '' }
  }

  function changeOf(typeName: string, ...[prior, next, config]: (Properties | undefined)[]): object {
    const fields = fieldsOf(typeName)
    return { typeName, prior: pack(fields, prior), next: pack(fields, next), config: pack(fields, config) }
  }

  async function apply(call: Call, { type, prior, planned, config, timeout }: PluginChange) {
    const change = changeOf(type, prior?.attributes, planned?.attributes, config)
    const reply = await call('apply', { ...change, private: (planned ?? prior)?.private }, milliseconds(timeout))
    const [object, failure] = [objectIn(type, reply), errorIn(plugin.title, reply)]
    if (failure && (prior || !object)) throw failure
    return { object, failure }
  }

  const api: PluginApi = {
    digest,
    async validate(typeName, config) {
      await ask('validate', { typeName, config: pack(fieldsOf(typeName), config), capabilities: CAPABILITIES })
    },
    async upgrade(typeName, version, attributes) {
      const reply = await ask('upgrade', {
        typeName,
        version,
        rawState: { json: Buffer.from(JSON.stringify(attributes)) },
      })
      return unpack(fieldsOf(typeName), reply.state) ?? {}
    },
    async import(typeName, id) {
      try {
        const { objects = [] } = await ask('import', { typeName, id })
        return objectIn(
          typeName,
          objects.find((object) => object.typeName === typeName),
        )
      } catch (error) {
        if (isRefusal(error, CANNOT_IMPORT)) return 'unsupported'
        if (isRefusal(error, NOTHING_TO_IMPORT)) return undefined
        throw error
      }
    },
    async read(typeName, { attributes, private: data }) {
      return objectIn(
        typeName,
        await ask('read', { typeName, state: pack(fieldsOf(typeName), attributes), private: data }),
      )
    },
    async plan(typeName, prior, proposed, config) {
      const reply = await ask('plan', {
        ...changeOf(typeName, prior?.attributes, proposed, config),
        private: prior?.private,
      })
      const planned = objectIn(typeName, reply) ?? { attributes: proposed, private: '' }
      return { ...planned, requiresReplace: reply.requiresReplace?.map(pathOf) ?? [] }
    },
    async readData(typeName, config) {
      const fields = schema.dataSources[typeName]?.fields ?? {}
      const request = { typeName, config: pack(fields, config) }
      await ask('validateData', request)
      return unpack(fields, (await ask('readData', request)).state) ?? {}
    },
    async confirmAnswering() {
      const { source = '', arguments: given = {} } = rules.witness ?? {}
      const fields = schema.dataSources[source]?.fields
      // Without a witness, all that can be seen is whether the provider takes its settings.
      if (!fields) return plugin.using(async () => {})
      await ask('readData', { typeName: source, config: pack(fields, toConfig(fields, given)) })
    },
  }

  return {
    ...api,
    writingThrough: (around) => ({
      ...api,
      // The process is ready before `around` checks the lease, so that nothing waits between that and the write.
      send: (change) =>
        queue.run(() =>
          plugin.using((call) => around({ method: 'POST', path: change.type }, () => apply(call, change))),
        ),
    }),
  }
}
