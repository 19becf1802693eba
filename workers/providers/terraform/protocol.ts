import { fromJSON, type MethodDefinition, type ServiceDefinition } from '@grpc/proto-loader'
import { mapValues } from '../../../core/util/json.ts'

// The part of Terraform's plugin protocol that we use. Versions 5 and 6 differ in the names of calls, and in two fields.

/** Each field's number and type. `[]` marks a list, and `{}` a map with text keys. */
type Message = Record<string, [id: number, type: string]>

const diagnostics = (id: number): Message => ({ diagnostics: [id, 'Diagnostic[]'] })
const typeName: Message = { typeName: [1, 'string'] }

const messages = (version: number): Record<string, Message> => ({
  Empty: {},
  Value: { msgpack: [1, 'bytes'] },
  RawState: { json: [1, 'bytes'] },
  Step: { attribute: [1, 'string'], key: [2, 'string'], index: [3, 'int64'] },
  Path: { steps: [1, 'Step[]'] },
  Diagnostic: { severity: [1, 'int32'], summary: [2, 'string'], detail: [3, 'string'], attribute: [4, 'Path'] },
  Capabilities: { writeOnlyAttributesAllowed: [2, 'bool'] },
  Attribute: {
    name: [1, 'string'],
    type: [2, 'bytes'],
    description: [3, 'string'],
    required: [4, 'bool'],
    optional: [5, 'bool'],
    computed: [6, 'bool'],
    sensitive: [7, 'bool'],
    ...(version === 5 ? { writeOnly: [10, 'bool'] } : { nestedType: [10, 'NestedType'], writeOnly: [11, 'bool'] }),
  },
  NestedType: { attributes: [1, 'Attribute[]'], nesting: [3, 'int32'] },
  NestedBlock: { ...typeName, block: [2, 'Block'], nesting: [3, 'int32'], min: [4, 'int64'], max: [5, 'int64'] },
  Block: { attributes: [2, 'Attribute[]'], blocks: [3, 'NestedBlock[]'], description: [4, 'string'] },
  Schema: { version: [1, 'int64'], block: [2, 'Block'] },
  Schemas: { provider: [1, 'Schema'], resources: [2, 'Schema{}'], dataSources: [3, 'Schema{}'], ...diagnostics(4) },
  Diagnosed: diagnostics(1),
  Settings: { config: [1, 'Value'] },
  Configure: { terraformVersion: [1, 'string'], config: [2, 'Value'], capabilities: [3, 'Capabilities'] },
  Validate: { ...typeName, config: [2, 'Value'], capabilities: [3, 'Capabilities'] },
  Query: { ...typeName, config: [2, 'Value'] },
  State: { state: [1, 'Value'], ...diagnostics(2), private: [3, 'bytes'] },
  Upgrade: { ...typeName, version: [2, 'int64'], rawState: [3, 'RawState'] },
  Object: { ...typeName, state: [2, 'Value'], private: [3, 'bytes'] },
  Import: { ...typeName, id: [2, 'string'] },
  Imported: { objects: [1, 'Object[]'], ...diagnostics(2) },
  Change: { ...typeName, prior: [2, 'Value'], next: [3, 'Value'], config: [4, 'Value'], private: [5, 'bytes'] },
  Planned: { state: [1, 'Value'], requiresReplace: [2, 'Path[]'], private: [3, 'bytes'], ...diagnostics(4) },
  Applied: { state: [1, 'Value'], private: [2, 'bytes'], ...diagnostics(3) },
})

const CALLS = {
  schema: ['Empty', 'Schemas', 'GetSchema', 'GetProviderSchema'],
  // The answer is left undecoded, for a plugin that only has to have been asked.
  loadSchema: ['Empty', 'Empty', 'GetSchema', 'GetProviderSchema'],
  validateSettings: ['Settings', 'State', 'PrepareProviderConfig', 'ValidateProviderConfig'],
  configure: ['Configure', 'Diagnosed', 'Configure', 'ConfigureProvider'],
  validate: ['Validate', 'Diagnosed', 'ValidateResourceTypeConfig', 'ValidateResourceConfig'],
  validateData: ['Query', 'Diagnosed', 'ValidateDataSourceConfig', 'ValidateDataResourceConfig'],
  upgrade: ['Upgrade', 'State', 'UpgradeResourceState'],
  import: ['Import', 'Imported', 'ImportResourceState'],
  read: ['Object', 'State', 'ReadResource'],
  plan: ['Change', 'Planned', 'PlanResourceChange'],
  apply: ['Change', 'Applied', 'ApplyResourceChange'],
  readData: ['Query', 'State', 'ReadDataSource'],
} satisfies Record<string, [request: string, reply: string, inVersion5: string, inVersion6?: string]>

export type CallName = keyof typeof CALLS
export type Methods = Record<CallName, MethodDefinition<object, object>>

export function methodsOf(version: number): Methods {
  const types = mapValues(messages(version), (message) => ({ fields: mapValues(message, fieldOf) }))
  const methods = mapValues(CALLS, ([requestType, responseType]) => ({ requestType, responseType, comment: '' }))
  const service = fromJSON({ nested: { ...types, Provider: { methods } } }, { longs: Number }).Provider
  return mapValues<string[], unknown>(CALLS, ([, , inVersion5, inVersion6 = inVersion5], name) => ({
    ...(service as ServiceDefinition)[name],
    path: `/tfplugin${version}.Provider/${version === 5 ? inVersion5 : inVersion6}`,
  })) as Methods
}

function fieldOf([id, written]: Message[string]) {
  const type = written.replace(/\W+$/, '')
  if (written.endsWith('{}')) return { id, type, keyType: 'string' }
  return { id, type, rule: written.endsWith('[]') ? 'repeated' : 'optional' }
}

export interface WirePath {
  steps?: { attribute?: string; key?: string; index?: number }[]
}

export interface Diagnostic {
  severity?: number
  summary?: string
  detail?: string
  attribute?: WirePath
}

export interface WireObject {
  typeName?: string
  state?: { msgpack?: Uint8Array }
  private?: Buffer
}

/** Any reply but that with the schemas. What is empty is left out. */
export interface Reply extends WireObject {
  diagnostics?: Diagnostic[]
  objects?: WireObject[]
  requiresReplace?: WirePath[]
}
