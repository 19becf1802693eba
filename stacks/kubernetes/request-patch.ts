import { z } from 'zod'
import { refused } from '../../core/input/shape.ts'
import { StackhandError } from '../../core/util/errors.ts'
import { child } from '../../core/util/paths.ts'
import { changedMeanwhile, isRefusal } from '../provider/api.ts'
import { claimsById } from '../provider/claim.ts'
import { textMap } from '../provider/fields.ts'
import { defineResource, linksTo, type Resource, type WriteContext } from '../provider/resource.ts'
import { hasUnknown } from '../provider/values.ts'
import { type Csr, GROUP, isFinished, KIND, MANAGER, requestClaim, requestsIn, type Spec, type Version } from './api.ts'
import { specDifferences } from './lifecycle.ts'
import {
  ifSame,
  normalizeSpec,
  only,
  type Results,
  requestName,
  results,
  resultsOf,
  specFields,
  typeFields,
} from './schema.ts'

/** An instruction to us, so it is not sent. */
const FORCE = 'pulumi.com/patchForce'

const REQUEST_TYPES = ['v1', 'v1beta1'].flatMap((version) =>
  [KIND, `${KIND}List`].map((kind) => `kubernetes:${GROUP}/${version}:${kind}`),
)

const claimFor = claimsById('csr-patch', (id) => `the patch "${id}" of a certificate signing request`)

export function certificateSigningRequestPatch(version: Version): Resource {
  const { expirationSeconds, ...inBoth } = specFields
  const spec = z.strictObject(version === 'v1' ? { ...inBoth, expirationSeconds } : inBoth).partial()
  const inputs = z.strictObject({
    ...typeFields(version, KIND),
    metadata: z.strictObject({
      name: requestName,
      generateName: refused('is refused: a patch is for a request that exists; give its name'),
      labels: textMap,
      annotations: textMap
        .refine(
          (all) => !('pulumi.com/patchFieldManager' in all),
          'give pulumi.com/patchFieldManager as the property fieldManager',
        )
        .describe(`With \`${FORCE}: "true"\`, it takes fields that another manager has`),
    }),
    spec: (spec as z.ZodType<Partial<Spec>>)
      .default({})
      .describe('Kubernetes lets nobody change these, so they must match'),
    fieldManager: z
      .string()
      .regex(/^[\w.:-]{1,128}$/, "must be up to 128 letters, digits, '.', ':', '_' or '-'")
      .refine((name) => name !== MANAGER, 'is the manager of the requests that stacks own')
      .optional()
      .meta({ naming: true, replaces: true, sticky: true }),
  })
  type Inputs = z.output<typeof inputs>

  async function apply(
    csr: Csr,
    { fieldManager }: Inputs,
    fields: object,
    force: boolean,
    context: WriteContext,
  ): Promise<Csr> {
    const requests = await requestsIn(version, context)
    const { name, uid } = csr.metadata
    try {
      return await context.api.send<Csr>({
        method: 'PATCH',
        path: requests.path(name),
        // With the UID, an apply cannot create the object, or land on a newer one of this name.
        body: { ...requests.header, metadata: { name, uid, ...fields } },
        query: { fieldManager, force },
        headers: { 'content-type': 'application/apply-patch+yaml' },
        repeatable: true,
      })
    } catch (error) {
      if (!isRefusal(error, 409)) throw error
      if (!isRefusal(error, /FieldManagerConflict/)) throw changedMeanwhile(requestClaim(name).title)
      throw new StackhandError('conflict', `${error.message}. To take it, add the annotation ${FORCE}: "true"`)
    }
  }

  return defineResource({
    type: `kubernetes:${GROUP}/${version}:${KIND}Patch`,
    description:
      "Sets labels and annotations on someone else's request, by server-side apply; a destroy gives up only those. It takes the permission to import. Import ID: `NAME/FIELD_MANAGER`.",
    inputs,
    outputs: results,
    identity: {
      kind: 'named',
      autoname: 'fieldManager',
      async parseImportId(importId) {
        const [name, fieldManager] = importId.split('/')
        return { inputs: { metadata: { name }, fieldManager } }
      },
      locate: async ({ metadata, fieldManager }) => ({ id: `${metadata.name}/${fieldManager}` }),
    },
    fields: { stable: ['uid', 'spec'] },
    claims: ({ id }) => [claimFor(id)],

    async read({ id, inputs, outputs }, context) {
      const found = await (await requestsIn(version, context)).find(inputs.metadata.name)
      const csr = isFinished(outputs.status) ? ifSame(found, outputs) : found
      if (!csr) return isFinished(outputs.status) ? { inputs, outputs, objects: [], raw: undefined } : undefined
      const managed = csr.metadata.managedFields?.find(
        (one) => one.manager === inputs.fieldManager && one.operation === 'Apply',
      )
      const ours = (field: 'labels' | 'annotations'): Record<string, string> => {
        const held = Object.keys(managed?.fieldsV1?.['f:metadata']?.[`f:${field}`] ?? {}).map((key) => [
          key.slice('f:'.length),
          '',
        ])
        return only(csr.metadata[field], inputs.metadata[field], Object.fromEntries(held))
      }
      const { request, signerName, usages, expirationSeconds } = csr.spec
      return {
        inputs: {
          ...inputs,
          metadata: {
            ...inputs.metadata,
            labels: ours('labels'),
            annotations: { ...ours('annotations'), ...only(inputs.metadata.annotations, { [FORCE]: '' }) },
          },
          spec: { request, signerName, usages, expirationSeconds },
        },
        outputs: resultsOf(csr),
        objects: managed ? [{ claim: claimFor(id), mark: csr.metadata.uid, importIds: [id] }] : [],
        raw: csr,
      }
    },

    async write({ desired: { id, inputs }, found, earlier }, context) {
      const { title } = requestClaim(inputs.metadata.name)
      const csr = found?.raw
      if (!ifSame(csr, earlier?.outputs) && earlier?.id === id && isFinished(earlier.outputs.status))
        return { outputs: earlier.outputs as Results }
      if (!csr) throw new StackhandError('not_found', `${title} does not exist, so it cannot be patched`)
      refuseOtherSpec(csr, inputs.spec)
      const { [FORCE]: force, ...annotations } = inputs.metadata.annotations
      const unlessEmpty = (map: object): object | undefined => (Object.keys(map).length > 0 ? map : undefined)
      const fields = { labels: unlessEmpty(inputs.metadata.labels), annotations: unlessEmpty(annotations) }
      return { outputs: resultsOf(await apply(csr, inputs, fields, force === 'true', context)) }
    },

    async remove({ instance: { inputs }, live: { raw, objects } }, context) {
      if (raw && objects.length > 0) await apply(raw, inputs, {}, false, context)
    },

    diff: {
      normalize: ({ spec: wanted }, { inputs: live, raw }) => ({
        ...live,
        spec: raw
          ? {
              ...normalizeSpec(wanted, raw.spec),
              expirationSeconds: wanted.expirationSeconds && raw.spec.expirationSeconds,
            }
          : wanted,
      }),
    },
    lifecycle: {
      garbageCollected: true,
      links: ({ metadata }) => linksTo(REQUEST_TYPES, child(metadata, 'name'), true),
    },
    policy: {
      editsExisting: true,
      async review(wanted, live, context) {
        const name = child(wanted.metadata, 'name')
        if (typeof name !== 'string' || (live && !live.raw)) return []
        const csr = await (await requestsIn(version, context)).find(name)
        if (csr && !hasUnknown(wanted.spec)) refuseOtherSpec(csr, wanted.spec as Partial<Spec>)
        return csr ? [] : [{ path: '(request)', to: 'does not exist yet' }]
      },
    },
  })
}

function refuseOtherSpec({ metadata, spec }: Csr, wanted: Partial<Spec>): void {
  const { request, expirationSeconds } = spec
  const fixed = specDifferences({ request, expirationSeconds, ...wanted }, spec).map((field) => `spec.${field}`)
  if (fixed.length === 0) return
  const message = `${requestClaim(metadata.name).title} differs in ${fixed.join(', ')}, which Kubernetes lets nobody change`
  throw new StackhandError('unsupported', message)
}
