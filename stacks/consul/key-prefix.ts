import { z } from 'zod'
import { type Claim, claimUnder } from '../claim.ts'
import { listBy, noCredential } from '../fields.ts'
import { defineResource } from '../resource.ts'
import {
  deleteTree,
  foundKey,
  isKeyPath,
  keyClaim,
  keyFlags,
  keyPath,
  keyValue,
  PATH_RULE,
  readTree,
  textOf,
  writeKeys,
} from './kv.ts'
import { defaultPlace, placeFields, placeKey } from './place.ts'

const inputs = z
  .strictObject({
    pathPrefix: keyPath.meta({ replaces: true }).describe('No slash is added: `app` also covers `apple`'),
    subkeys: z.record(z.string(), keyValue).default({}),
    subkeyCollection: listBy('path', z.strictObject({ path: z.string(), value: keyValue, flags: keyFlags })),
    ...placeFields,
    token: noCredential,
  })
  .superRefine(({ pathPrefix, subkeys, subkeyCollection }, context) => {
    const refuse = (path: (string | number)[], message: string): void =>
      context.addIssue({ code: 'custom', path, message })
    if (Object.keys(subkeys).some((subkey) => !isKeyPath(pathPrefix + subkey))) {
      refuse(['subkeys'], `with the prefix, a subkey ${PATH_RULE}`)
    }
    for (const [index, { path }] of subkeyCollection.entries()) {
      const here = ['subkeyCollection', index, 'path']
      if (!isKeyPath(pathPrefix + path)) refuse(here, `with the prefix, it ${PATH_RULE}`)
      if (Object.hasOwn(subkeys, path)) refuse(here, 'is in subkeys too; keep one of the two')
    }
  })

export const keyPrefix = defineResource({
  type: 'consul:index/keyPrefix:KeyPrefix',
  description: 'Every key under a prefix; one that is not declared is deleted. Import ID: the prefix.',
  inputs,
  outputs: z.object({}),
  defaults: defaultPlace,
  locate: async ({ pathPrefix }) => ({ id: pathPrefix }),
  claims: ({ inputs }) => [claimFor(inputs)],

  async read({ inputs }, { api }) {
    const stored = await readTree(api, inputs, inputs.pathPrefix)
    const collected = new Set(inputs.subkeyCollection.map(({ path }) => path))
    const live = [...stored.values()].map((now) => {
      return { path: now.Key.slice(inputs.pathPrefix.length), value: textOf(now), flags: now.Flags }
    })
    const plain = live.filter(({ path }) => !collected.has(path))
    return {
      inputs: {
        ...inputs,
        subkeys: Object.fromEntries(plain.map(({ path, value }) => [path, value])),
        subkeyCollection: live.filter(({ path }) => collected.has(path)),
      },
      outputs: {},
      objects: [...stored.values()].map((now) => foundKey(inputs, now, inputs.pathPrefix)),
      raw: stored,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    const plain = Object.entries(inputs.subkeys).map(([path, value]) => ({ path, value, flags: 0 }))
    const wanted = [...plain, ...inputs.subkeyCollection].map((key) => ({ ...key, path: inputs.pathPrefix + key.path }))
    const paths = new Set(wanted.map(({ path }) => path))
    const doomed = [...(found?.raw.values() ?? [])].filter(({ Key }) => !paths.has(Key))
    await writeKeys(api, inputs, { wanted, stored: found?.raw, doomed })
    return {}
  },

  async remove({ instance: { inputs }, live }, { api, keeps }) {
    // A listing hides what the token may not read. Deleting the tree either takes that too or is refused.
    if (!keeps(claimFor(inputs))) return deleteTree(api, inputs, inputs.pathPrefix)
    return writeKeys(api, inputs, { doomed: [...live.raw.values()].filter(({ Key }) => !keeps(keyClaim(inputs, Key))) })
  },
})

function claimFor({ pathPrefix, ...place }: z.output<typeof inputs>): Claim {
  return claimUnder(`the Consul key prefix "${pathPrefix}"`, 'kv', ...placeKey(place), pathPrefix)
}
