import { z } from 'zod'
import { type Claim, claimUnder } from '../provider/claim.ts'
import { listBy, noCredential } from '../provider/fields.ts'
import { defineResource } from '../provider/resource.ts'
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
  type Stored,
  textOf,
  type Wanted,
  writeKeys,
} from './kv.ts'
import { defaultPlace, placeFields, placeKey } from './place.ts'
import { confirmReadable } from './visibility.ts'

const inputs = z
  .strictObject({
    pathPrefix: keyPath.meta({ replaces: true }).describe('No slash is added: `app` also covers `apple`'),
    subkeys: z.record(z.string(), keyValue).default({}),
    subkeyCollection: listBy(
      'path',
      z.strictObject({ path: z.string().meta({ naming: true }), value: keyValue, flags: keyFlags }),
    ).meta({ itemPrefix: 'pathPrefix' }),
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

type Inputs = z.output<typeof inputs>

export const keyPrefix = defineResource({
  type: 'consul:index/keyPrefix:KeyPrefix',
  description: 'Every key under a prefix; one that is not declared is deleted. Import ID: the prefix.',
  inputs,
  identity: {
    kind: 'named',
    parseImportId: async (pathPrefix) => ({ inputs: { pathPrefix } }),
    locate: async ({ pathPrefix }) => ({ id: pathPrefix }),
    contents: (inputs) =>
      Object.fromEntries(wantedBy(inputs).map(({ path, value, flags }) => [path, [value, Number(flags ?? 0)]])),
  },
  fields: { defaults: defaultPlace },
  claims: ({ inputs }) => [claimFor(inputs)],

  async read({ inputs }, context) {
    const stored = await readTree(context.api, inputs, inputs.pathPrefix, 'findWhole')
    const unseen = wantedBy(inputs).flatMap(({ path }) => (stored.has(path) ? [] : path))
    await confirmReadable(context, inputs, 'key', stored.size + unseen.length > 0 ? unseen : [inputs.pathPrefix])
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
      objects: [...stored.values()].map((now) => foundKey(inputs, now, inputs.pathPrefix)),
      raw: stored,
    }
  },

  async write({ desired: { inputs }, found }, { api }) {
    await writeKeys(api, inputs, { wanted: wantedBy(inputs), stored: found?.raw, doomed: strays(inputs, found?.raw) })
  },

  async remove({ instance: { inputs }, live }, { api, keeps }) {
    // A listing hides what the token may not read. Deleting the tree either takes that too or is refused.
    if (!keeps(claimFor(inputs))) return deleteTree(api, inputs, inputs.pathPrefix)
    return writeKeys(api, inputs, { doomed: [...live.raw.values()].filter(({ Key }) => !keeps(keyClaim(inputs, Key))) })
  },

  lifecycle: {
    removesInPart: true,
    erases: (inputs, { raw }) => strays(inputs, raw).map(({ Key }) => keyClaim(inputs, Key)),
  },
})

function claimFor({ pathPrefix, ...place }: Inputs): Claim {
  return claimUnder(`the Consul key prefix "${pathPrefix}"`, 'kv', ...placeKey(place), pathPrefix)
}

function wantedBy({ pathPrefix, subkeys, subkeyCollection }: Inputs): Wanted[] {
  const plain = Object.entries(subkeys).map(([path, value]) => ({ path, value }))
  return [...plain, ...subkeyCollection].map((key) => ({ ...key, path: pathPrefix + key.path }))
}

function strays(inputs: Inputs, stored: Map<string, Stored> | undefined): Stored[] {
  const paths = new Set(wantedBy(inputs).map(({ path }) => path))
  return [...(stored?.values() ?? [])].filter(({ Key }) => !paths.has(Key))
}
