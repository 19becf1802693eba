import { z } from 'zod'
import { StackhandError } from '../../../core/util/errors.ts'
import { flag, listBy, noCredential } from '../../provider/fields.ts'
import { defineListing } from '../../provider/listing.ts'
import { defineDataSource } from '../../provider/resource.ts'
import { keyPath, readKeys, readTree, type Stored, textOf } from '../kv.ts'
import { placeFields, placeOf } from '../place.ts'
import { confirmReadable } from '../visibility.ts'
import { confirmKeysGone } from './vanished.ts'

const key = z.strictObject({
  name: z.string(),
  path: keyPath,
  default: z.string().optional().describe('Stands in for a key that is missing or empty'),
})
const texts = z.record(z.string(), z.string())
const outputs = z.object({
  var: texts.describe('The value of each key, by its `name`'),
  datacenter: z.string().optional(),
})

export const getKeys = defineDataSource({
  type: 'consul:index/getKeys:getKeys',
  description: 'Reads keys from the KV store.',
  inputs: z.strictObject({
    keys: listBy('name', key),
    errorOnMissingKeys: flag.describe('Fail when a key without a `default` is missing'),
    ...placeFields,
    token: noCredential,
  }),
  outputs,

  async read(inputs, context) {
    const place = await placeOf(inputs, context)
    const paths = inputs.keys.map(({ path }) => path)
    const stored = await readKeys(context.api, place, paths)
    const missing = inputs.keys.find((one) => !stored.has(one.path) && one.default === undefined)
    if (missing && inputs.errorOnMissingKeys) {
      throw new StackhandError('not_found', `the Consul key "${missing.path}" does not exist`)
    }
    return { var: valuesOf(inputs.keys, '', stored), datacenter: place.datacenter }
  },
})

export const getKeyPrefix = defineListing({
  type: 'consul:index/getKeyPrefix:getKeyPrefix',
  description: 'Reads the keys under a prefix.',
  inputs: z.strictObject({
    pathPrefix: keyPath,
    subkeyCollection: listBy('name', key),
    ...placeFields,
    token: noCredential,
  }),
  outputs: outputs.extend({ subkeys: texts.describe('Every key, by its path after the prefix') }),

  async read(inputs, context) {
    const place = await placeOf(inputs, context)
    const { pathPrefix, subkeyCollection } = inputs
    const stored = await readTree(context.api, place, pathPrefix)
    const unseen = subkeyCollection.map(({ path }) => pathPrefix + path).filter((path) => !stored.has(path))
    await confirmReadable(context, place, 'key', stored.size + unseen.length > 0 ? unseen : [pathPrefix])
    const subkeys = Object.fromEntries([...stored].map(([path, now]) => [path.slice(pathPrefix.length), textOf(now)]))
    return { subkeys, var: valuesOf(subkeyCollection, pathPrefix, stored), datacenter: place.datacenter }
  },

  namesIn: ({ pathPrefix, subkeys }) => Object.keys(subkeys).map((subkey) => pathPrefix + subkey),
  confirmGone: confirmKeysGone,
})

function valuesOf(keys: z.output<typeof key>[], prefix: string, stored: Map<string, Stored>): Record<string, string> {
  const values = keys.map((one) => {
    const now = stored.get(prefix + one.path)
    return [one.name, (now && textOf(now)) || one.default || '']
  })
  return Object.fromEntries(values)
}
