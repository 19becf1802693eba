import { z } from 'zod'
import { StackhandError } from '../../core/errors.ts'
import { flag, listBy, noCredential } from '../fields.ts'
import { defineDataSource } from '../resource.ts'
import { keyPath, readKeys, textOf } from './kv.ts'
import { defaultPlace, placeFields } from './place.ts'

export const getKeys = defineDataSource({
  type: 'consul:index/getKeys:getKeys',
  description: 'Reads keys from the KV store.',
  inputs: z.strictObject({
    keys: listBy('name', z.strictObject({ name: z.string(), path: keyPath, default: z.string().optional() })),
    errorOnMissingKeys: flag.describe('Fail when a key without a `default` is missing'),
    ...placeFields,
    token: noCredential,
  }),
  outputs: z.object({
    var: z.record(z.string(), z.string()).describe('The value of each key, by its `name`'),
    datacenter: z.string().optional(),
  }),

  async read(inputs, context) {
    const place = { ...(await defaultPlace(inputs, context)), ...inputs }
    const paths = inputs.keys.map(({ path }) => path)
    const stored = await readKeys(context.api, place, paths)
    const values = inputs.keys.map((key) => {
      const now = stored.get(key.path)
      if (!now && inputs.errorOnMissingKeys && key.default === undefined) {
        throw new StackhandError('not_found', `the Consul key "${key.path}" does not exist`)
      }
      return [key.name, (now && textOf(now)) || key.default || '']
    })
    return { var: Object.fromEntries(values), datacenter: place.datacenter }
  },
})
