import { z } from 'zod'
import { StackhandError } from '../../core/util/errors.ts'
import { child } from '../../core/util/paths.ts'
import { NotReady } from '../provider/not-ready.ts'
import { defineResource, type Instance, type Resource, type WriteContext } from '../provider/resource.ts'
import { type Csr, GROUP, KIND, type Requests, requestClaim, requestsIn, type Version } from './api.ts'
import { lacksCertificate, requireCertificate } from './approval.ts'
import {
  deleteRequest,
  nameOf,
  normalizeRequest,
  objectsOf,
  readRequest,
  reviewRequest,
  type Seen,
  specDifferences,
  withName,
  writeRequest,
} from './lifecycle.ts'
import { type Request, requestSchema, results, typeFields } from './schema.ts'

const outputs = z.object({
  items: z
    .array(results.extend({ metadata: z.object({ name: z.string().optional() }) }))
    .describe('Besides the inputs'),
})

type Outputs = z.output<typeof outputs>
type List = Instance<{ items: Request[] }, Outputs>
/** The UIDs of the requests that leave the list, by name. */
type Dropped = Record<string, string>

const ID = 'list'

export function certificateSigningRequestList(version: Version): Resource {
  const inputs = z.strictObject({
    ...typeFields(version, `${KIND}List`),
    metadata: z.unknown().optional().describe('Does nothing'),
    items: z
      .array(requestSchema(version))
      .refine((items) => !repeatedName(items), 'has two requests of one name')
      .meta({ itemKey: ['metadata.name'] }),
  })

  async function requireAll({ inputs, outputs }: Omit<List, 'id'>, context: WriteContext): Promise<Outputs> {
    const requests = await requestsIn(version, context)
    const items = (outputs.items ?? []).map(async (written, index) => {
      return { ...written, ...(await requireCertificate(requests, inputs.items[index] as Request, written)) }
    })
    return { items: await Promise.all(items) }
  }

  return defineResource({
    type: `kubernetes:${GROUP}/${version}:${KIND}List`,
    description:
      'Several requests. A replacement makes only the changed ones anew. Import ID: the names of those that exist already, joined by commas.',
    inputs,
    outputs,
    identity: {
      kind: 'named',
      withNames(given, { madeUp, before }) {
        if (!Array.isArray(given.items)) return given
        const taken = new Set(given.items.map((item) => child(child(item, 'metadata'), 'name')))
        const items = given.items.map((item, index) => {
          const earlier = before?.items[index]
          const wasMadeUp =
            earlier && new RegExp(`[0-9a-f]{7}-${index}$`).test(nameOf(earlier)) && !taken.has(nameOf(earlier))
          return withName(item, `${madeUp}-${index}`, wasMadeUp ? earlier : undefined)
        })
        return { ...given, items }
      },
      parts: 'items',
      importId: ({ inputs }) => inputs.items.map(nameOf).join(',') || undefined,
      parseImportId: async (names) => ({
        id: ID,
        inputs: { items: names.split(',').map((name) => ({ metadata: { name: name.trim() } })) },
      }),
      locate: async () => ({ id: ID }),
    },
    claims: ({ inputs }) => inputs.items.map((item) => requestClaim(nameOf(item))),

    async read(instance, context) {
      const seen = await readAll(await requestsIn(version, context), instance)
      const items = seen.map(({ inputs, results }) => ({ metadata: { name: nameOf(inputs) }, ...results }))
      return {
        inputs: { ...instance.inputs, items: seen.map((one) => one.inputs) },
        outputs: { items },
        objects: objectsOf(seen),
        raw: seen,
      }
    },

    async write({ desired: { inputs }, found, earlier }, context) {
      const requests = await requestsIn(version, context)
      const before = earlier ? await readAll(requests, earlier) : []
      const items: Outputs['items'] = []
      for (const item of inputs.items) {
        const seen = seenAs(found?.raw, nameOf(item)) ?? seenAs(before, nameOf(item))
        const asked = named(earlier?.inputs.items ?? [], nameOf(item))
        items.push({ metadata: { name: nameOf(item) }, ...(await writeRequest(requests, item, seen, asked, context)) })
      }
      const isPending = inputs.items.some((item, index) => lacksCertificate(item, items[index] ?? {}))
      // The old requests go only once the new ones are issued.
      const dropped = unwanted(before, context).map(({ metadata }) => [metadata.name, metadata.uid])
      const pending = isPending || dropped.length > 0 ? { dropped: Object.fromEntries(dropped) } : undefined
      return { outputs: { items }, pending }
    },

    async remove({ live: { raw } }, context) {
      for (const csr of unwanted(raw, context)) await deleteRequest(await requestsIn(version, context), csr, context)
    },

    diff: {
      normalize(wanted, { inputs: live }, before) {
        const items = live.items.map((item) => {
          const earlier = named(before.items, nameOf(item)) ?? item
          return normalizeRequest(named(wanted.items, nameOf(item)) ?? earlier, item, earlier)
        })
        return { ...live, metadata: wanted.metadata, items }
      },
    },
    lifecycle: {
      overwrites: true,
      garbageCollected: true,
      timeout: '2m',
      removesInPart: true,
      async awaitReady(instance, { dropped }, context) {
        const issued = await requireAll(instance, context)
        await deleteDropped(await requestsIn(version, context), dropped as Dropped, context)
        return issued
      },
      erases: ({ items }, { raw }) =>
        raw.flatMap(({ inputs: live, csr }) => {
          const wanted = named(items, nameOf(live))
          const stays = wanted?.spec && specDifferences(wanted.spec, live.spec).length === 0
          return csr && !stays ? requestClaim(nameOf(live)) : []
        }),
    },
    policy: {
      async review({ items }, live, context) {
        if (!Array.isArray(items)) {
          throw new StackhandError(
            'invalid_document',
            'items must be known when the plan is made, so that it can show them',
          )
        }
        const lines = items.map(async (item, index) => {
          const name = child(child(item, 'metadata'), 'name')
          const meaning = await reviewRequest(version, item, seenAs(live?.raw, name), `items[${index}].`, context)
          return meaning.map((line) => ({ ...line, object: typeof name === 'string' ? name : undefined }))
        })
        return (await Promise.all(lines)).flat()
      },
    },
  })
}

async function readAll(requests: Requests, { inputs, outputs, unfinished }: List): Promise<Seen[]> {
  const reads = inputs.items.map((item) =>
    readRequest(requests, item, named(outputs.items ?? [], nameOf(item)), unfinished),
  )
  return (await Promise.all(reads)).flatMap((seen) => seen ?? [])
}

async function deleteDropped(requests: Requests, dropped: Dropped, context: WriteContext): Promise<void> {
  for (const [name, uid] of Object.entries(dropped)) {
    const csr = await requests.find(name)
    if (csr?.metadata.uid !== uid) continue
    await deleteRequest(requests, csr, context)
    if ((await requests.find(name))?.metadata.uid === uid)
      throw new NotReady({ what: `${requestClaim(name).title} to go` })
  }
}

function unwanted(seen: Seen[], { keeps }: WriteContext): Csr[] {
  return seen.flatMap(({ csr }) => (csr && !keeps(requestClaim(csr.metadata.name)) ? csr : []))
}

function named<Item extends { metadata: { name?: string } }>(items: Item[], name: string): Item | undefined {
  return items.find(({ metadata }) => metadata.name === name)
}

function seenAs(all: Seen[] | undefined, name: unknown): Seen | undefined {
  return all?.find(({ inputs }) => nameOf(inputs) === name)
}

function repeatedName(items: Request[]): boolean {
  const names = items.map(nameOf).filter(Boolean)
  return new Set(names).size < names.length
}
