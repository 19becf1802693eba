import { z } from 'zod'
import { isPlainObject, sameJson } from '../../core/util/json.ts'
import { conflictOn } from '../provider/api.ts'
import { type Claim, claimOn } from '../provider/claim.ts'
import { secretText } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
import { inNamespace, splitNamespace } from './name.ts'

interface NomadVariable {
  Items?: Record<string, string> | null
  CreateIndex: number
  ModifyIndex: number
}

const PATH = /^(?=.{1,128}$)[\w~-]+(\/[\w~-]+)*$/

const inputs = z
  .strictObject({
    path: z
      .string()
      .regex(PATH, "must be up to 128 letters, digits, '-', '_' or '~', with single '/' between its steps")
      .meta({ naming: true, replaces: true }),
    namespace: inNamespace,
    items: z.record(z.string(), secretText).default({}),
    itemsWo: secretText
      .refine((json) => parseItems(json), 'must be a JSON object whose values are text')
      .optional()
      .describe('The items as JSON'),
    itemsWoVersion: z.int().optional().describe('Changing it writes the items again'),
  })
  .refine(({ items, itemsWo }) => Object.keys(items).length > 0 === (itemsWo === undefined), {
    path: ['items'],
    message: 'a variable needs either items or itemsWo',
  })

type Inputs = z.output<typeof inputs>

export const variable = defineResource({
  type: 'nomad:index/variable:Variable',
  description: 'A variable, written with check-and-set. Import ID: `PATH@NAMESPACE`.',
  inputs,
  identity: {
    kind: 'named',
    async parseImportId(importId) {
      const [path, namespace] = splitNamespace(importId)
      return { id: `${path}@${namespace}`, inputs: { path, namespace } }
    },
    locate: async (inputs) => ({ id: `${inputs.path}@${inputs.namespace}` }),
  },
  claims: ({ inputs }) => [claimFor(inputs)],

  async read({ id, inputs }, { api }) {
    const { path, namespace } = inputs
    const live = PATH.test(path) ? await api.find<NomadVariable>(`/v1/var/${path}`, { namespace }) : undefined
    if (!live) return undefined
    return {
      inputs: { ...inputs, items: live.Items ?? {}, itemsWo: undefined },
      objects: [{ claim: claimFor(inputs), mark: String(live.CreateIndex), importIds: [id, path] }],
      raw: live,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const { path, namespace, items, itemsWo } = inputs
    const body = { Path: path, Namespace: namespace, Items: itemsWo === undefined ? items : parseItems(itemsWo) }
    const query = { namespace, cas: found?.raw.ModifyIndex ?? 0 }
    await api.put(`/v1/var/${path}`, body, query).catch(conflictOn(claimFor(inputs)))
  },

  async remove({ instance: { inputs }, live }, { api }) {
    const query = { namespace: inputs.namespace, cas: live.raw.ModifyIndex }
    await api.delete(`/v1/var/${inputs.path}`, query).catch(conflictOn(claimFor(inputs)))
  },

  diff: {
    normalize({ itemsWo }, { inputs: live }) {
      if (itemsWo === undefined) return live
      return {
        ...live,
        items: {},
        itemsWo: sameJson(parseItems(itemsWo), live.items) ? itemsWo : JSON.stringify(live.items),
      }
    },
  },
})

function claimFor({ path, namespace }: Inputs): Claim {
  return claimOn(`the Nomad variable "${path}" in namespace "${namespace}"`, 'variable', namespace, path)
}

function parseItems(json: string): object | undefined {
  try {
    const items: unknown = JSON.parse(json)
    return isPlainObject(items) && Object.values(items).every((item) => typeof item === 'string') ? items : undefined
  } catch {
    return undefined
  }
}
