import { z } from 'zod'
import { own } from '../../core/util/json.ts'
import { flag, noCredential, objectName } from '../provider/fields.ts'
import { defineResource, type Instance } from '../provider/resource.ts'
import { foundKey, keyClaim, keyFlags, keyPath, keyValue, readKeys, type Stored, textOf, writeKeys } from './kv.ts'
import { defaultPlace, placeFields } from './place.ts'

const key = z.strictObject({
  path: keyPath,
  value: keyValue.optional().meta({ countsWhenEmpty: true }),
  flags: keyFlags,
  delete: flag.describe('Delete the key when it leaves the list or the resource goes; otherwise it is kept'),
  name: objectName.optional().describe('Puts the value in `var`. With no `value`, the key is only read'),
  default: z.string().optional().describe('Stands in `var` for a key that is missing or empty'),
})

type Key = z.output<typeof key>

const isWritten = ({ name, value }: Key): boolean => name === undefined || value !== undefined

const inputs = z.strictObject({
  keys: z
    .array(key)
    .superRefine((keys, context) => {
      const seen = new Set<string>()
      for (const [index, block] of keys.entries()) {
        const labels = [isWritten(block) && `path ${block.path}`, block.name && `name ${block.name}`]
        for (const label of labels.filter((found) => typeof found === 'string')) {
          const path = [index, label.slice(0, 4)]
          if (seen.has(label)) context.addIssue({ code: 'custom', path, message: 'is listed twice' })
          seen.add(label)
        }
      }
    })
    .default([])
    .meta({ itemKey: ['path', 'name'], itemName: ['path'] }),
  ...placeFields,
  token: noCredential,
})

type Inputs = z.output<typeof inputs>

const ID = 'consul'

export const keys = defineResource({
  type: 'consul:index/keys:Keys',
  description: 'Single keys in the KV store. Import ID: the paths of the keys that exist already, joined by commas.',
  inputs,
  outputs: z.object({ var: z.record(z.string(), z.string()).describe('The value of each key that has a `name`') }),
  identity: {
    kind: 'named',
    parts: 'keys',
    importId: (instance) =>
      asApplied(instance)
        .keys.filter(isWritten)
        .map(({ path }) => path)
        .join(',') || undefined,
    parseImportId: async (paths) => ({
      id: ID,
      inputs: { keys: paths.split(',').map((path) => ({ path: path.trim() })) },
    }),
    locate: async () => ({ id: ID }),
  },
  fields: {
    secretOutputs: ['var'],
    derived: (inputs) => (inputs?.keys.every(isWritten) ? [] : ['var']),
    defaults: defaultPlace,
  },
  claims: (instance) =>
    asApplied(instance)
      .keys.filter(isWritten)
      .map(({ path }) => keyClaim(instance.inputs, path)),

  async read(instance, { api }) {
    const inputs = asApplied(instance)
    const paths = inputs.keys.map(({ path }) => path)
    const stored = await readKeys(api, inputs, paths)
    const live = inputs.keys.flatMap((block) => {
      const now = stored.get(block.path)
      if (!isWritten(block)) return [block]
      return now ? [{ ...block, value: textOf(now), flags: now.Flags }] : []
    })
    return {
      inputs: { ...inputs, keys: live },
      outputs: { var: variables(inputs.keys, (block) => textIn(stored, block)) },
      objects: storedOf(inputs.keys.filter(isWritten), stored).map((now) => foundKey(inputs, now)),
      raw: stored,
    }
  },

  async write({ desired: { inputs }, found, previous, earlier }, { api, keeps }) {
    const wanted = inputs.keys.filter(isWritten).map(({ path, value = '', flags }) => ({ path, value, flags }))
    const dropped = (previous && earlier ? asApplied(earlier).keys : []).filter(
      (block) => isDoomed(block) && !keeps(keyClaim(inputs, block.path)),
    )
    await writeKeys(api, inputs, { wanted, stored: found?.raw, doomed: storedOf(dropped, previous?.live?.raw) })
    const written = new Map(wanted.map(({ path, value }) => [path, value]))
    return { outputs: { var: variables(inputs.keys, (block) => written.get(block.path) ?? textIn(found?.raw, block)) } }
  },

  async remove({ instance, live }, { api, keeps }) {
    const inputs = asApplied(instance)
    const doomed = inputs.keys.filter((block) => isDoomed(block) && !keeps(keyClaim(inputs, block.path)))
    await writeKeys(api, inputs, { doomed: storedOf(doomed, live.raw) })
  },

  diff: {
    normalize(wanted, { inputs: live }) {
      // A key without a name is written even if it has no value.
      const blank = new Set(wanted.keys.flatMap(({ path, name, value }) => ((name ?? value) === undefined ? path : [])))
      const isBlank = ({ path, value }: Key): boolean => value === '' && blank.has(path)
      return { ...live, keys: live.keys.map((block) => (isBlank(block) ? { ...block, value: undefined } : block)) }
    },
  },
  lifecycle: {
    removesInPart: true,
    erases(inputs, live) {
      const wanted = new Set(inputs.keys.filter(isWritten).map(({ path }) => path))
      const dropped = live.inputs.keys.filter((block) => isDoomed(block) && !wanted.has(block.path))
      return dropped.map(({ path }) => keyClaim(inputs, path))
    },
    spares: ({ keys }) =>
      !keys.some(isDoomed) || keys.filter((block) => isWritten(block) && !block.delete).map(({ path }) => path),
  },
})

/** A state from 0.1 may have a named key with an empty value that was only read. What it read shows that it is not ours. */
function asApplied({ inputs, outputs, unfinished }: Instance<Inputs, { var: Record<string, string> }>): Inputs {
  const wasRead = ({ name = '', value, default: standIn }: Key): boolean =>
    value === '' && !unfinished && ![undefined, '', standIn].includes(own(outputs.var, name))
  return { ...inputs, keys: inputs.keys.map((block) => (wasRead(block) ? { ...block, value: undefined } : block)) }
}

function isDoomed(block: Key): boolean {
  return block.delete && isWritten(block)
}

function storedOf(blocks: Key[], stored: Map<string, Stored> | undefined): Stored[] {
  return blocks.flatMap(({ path }) => stored?.get(path) ?? [])
}

function textIn(stored: Map<string, Stored> | undefined, block: Key): string | undefined {
  return storedOf([block], stored).map(textOf)[0]
}

function variables(blocks: Key[], lookUp: (block: Key) => string | undefined): Record<string, string> {
  return Object.fromEntries(
    blocks.flatMap((block) => (block.name ? [[block.name, lookUp(block) || block.default || '']] : [])),
  )
}
