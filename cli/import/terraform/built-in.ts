import { fileCallsIn } from '../../../core/input/embed-files.ts'
import { Problems } from '../../../core/input/problems.ts'
import { fieldsOf, type Shape, shapeOf } from '../../../core/input/shape.ts'
import { validate } from '../../../core/input/validate.ts'
import { StackhandError } from '../../../core/util/errors.ts'
import { isPlainObject, own, type Properties } from '../../../core/util/json.ts'
import { BUILT_IN } from '../../../stacks/built-in.ts'
import { importIdOf } from '../../../stacks/provider/resource.ts'
import { COVERED } from '../../../stacks/terraform/known-rules.ts'
import { type Conversion, isBlank } from './conversion.ts'
import type { StateInstance } from './state.ts'

const SHORT_LIVED = 'a cluster forgets a signing request within hours; ask for a new certificate instead'

const NOT_TAKEN: Record<string, string> = {
  consul_agent_service: 'it is registered with one agent, and consul:Service manages the catalog',
  cpln_domain_route: "add it to its domain's routes by hand, or leave it: a domain keeps the routes that others add",
  kubernetes_certificate_signing_request: SHORT_LIVED,
  kubernetes_certificate_signing_request_v1: SHORT_LIVED,
}

/** The properties whose name does not follow from Terraform's. */
const RENAMED: Record<string, string> = { subkeyCollection: 'subkey' }

/** The types for which Terraform's ID is not ours. */
const IDS: Record<string, (attributes: Properties) => unknown> = {
  consul_catalog_entry: ({ node }) => node,
  consul_key_prefix: ({ path_prefix }) => path_prefix,
  consul_node: ({ name }) => name,
  consul_service: ({ service_id, name }) => service_id || name,
  cpln_domain: ({ name }) => name,
  nomad_scheduler_config: () => 'scheduler',
}

export function convertToBuiltIn({ type, attributes }: StateInstance): Conversion {
  const refusal = own(NOT_TAKEN, type) ?? whyNotJob(attributes)
  if (refusal) throw new StackhandError('unsupported', refusal)
  const resource = BUILT_IN.resourceOf({ type: own(COVERED, type) ?? type })
  const properties = fit(shapeOf(resource.inputs), asOnServer(type, attributes)) as Properties
  const problems = new Problems()
  const inputs = validate(resource.inputs, properties, problems)
  problems.throwIfAny()
  const id = String(own(IDS, type)?.(attributes) ?? attributes.id ?? '')
  const importId = importIdOf(resource, { id, inputs, outputs: { namespace: attributes.namespace || undefined } })
  if (!importId) throw new StackhandError('unsupported', 'it names no object that it writes')
  return { resource, importId, properties }
}

/** Consul's provider marks each service that it registers, and leaves the mark out of the state. */
function asOnServer(type: string, attributes: Properties): Properties {
  if (type !== 'consul_service') return attributes
  return { ...attributes, meta: { 'external-source': 'terraform', ...(attributes.meta as Properties | null) } }
}

/** Sending such a job would read files on this machine, from another folder than Terraform did. */
function whyNotJob({ jobspec }: Properties): string | undefined {
  if (typeof jobspec !== 'string' || fileCallsIn(jobspec).length === 0) return undefined
  return 'its job file reads other files; import it with --namespace and --jobs'
}

/** Our types have the names of Pulumi's bridge to Terraform: camel case, plurals for lists, and no list for one block. */
function fit(shape: Shape, value: unknown): unknown {
  const { items, properties } = shape
  if (items && Array.isArray(value)) return value.map((item) => fit(items, item))
  if (!properties) return value
  const block = Array.isArray(value) ? value[0] : value
  if (!isPlainObject(block)) return undefined
  const fields = fieldsOf(shape).flatMap((name) => {
    const field = properties[name] as Shape
    const fitted = fit(field, attributeFor(name, block))
    if (fitted === undefined || fitted === null) return []
    const isNeeded = shape.required?.includes(name) || (fitted === false && field.default === true)
    return isNeeded || (!isBlank(fitted) && fitted !== field.default) ? [[name, fitted]] : []
  })
  return Object.fromEntries(fields)
}

function attributeFor(name: string, block: Properties): unknown {
  const bare = (text: string): string => text.replaceAll('_', '').toLowerCase()
  const spellings = [own(RENAMED, name) ?? name, name.replace(/s$/, ''), name.replace(/ies$/, 'y')]
  const [attribute] = spellings.flatMap((one) => Object.keys(block).filter((key) => bare(key) === bare(one)))
  return attribute === undefined ? undefined : block[attribute]
}
