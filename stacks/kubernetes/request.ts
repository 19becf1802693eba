import type { Properties } from '../../core/util/json.ts'
import { defineResource, type Resource } from '../provider/resource.ts'
import { GROUP, KIND, requestClaim, requestsIn, type Version } from './api.ts'
import { lacksCertificate, requireCertificate } from './approval.ts'
import {
  deleteRequest,
  nameOf,
  normalizeRequest,
  objectsOf,
  readRequest,
  reviewRequest,
  withName,
  writeRequest,
} from './lifecycle.ts'
import { requestSchema, results } from './schema.ts'

export function certificateSigningRequest(version: Version): Resource {
  return defineResource({
    type: `kubernetes:${GROUP}/${version}:${KIND}`,
    description: 'A request for a certificate. Import ID: its name.',
    inputs: requestSchema(version),
    outputs: results,
    identity: {
      kind: 'named',
      withNames: (given, { madeUp, before, importId }) => withName(given, madeUp, before, importId) as Properties,
      parseImportId: async (name) => ({ inputs: { metadata: { name } } }),
      locate: async (inputs) => ({ id: nameOf(inputs) }),
    },
    fields: { stable: ['uid', 'spec'] },
    claims: ({ id }) => [requestClaim(id)],

    async read({ inputs, outputs, unfinished }, context) {
      const seen = await readRequest(await requestsIn(version, context), inputs, outputs, unfinished)
      return seen && { inputs: seen.inputs, outputs: seen.results, objects: objectsOf([seen]), raw: seen }
    },

    async write({ desired: { id, inputs }, found, earlier }, context) {
      const requests = await requestsIn(version, context)
      const own = earlier?.id === id ? earlier : undefined
      const seen = found?.raw ?? (own && (await readRequest(requests, own.inputs, own.outputs)))
      const outputs = await writeRequest(requests, inputs, seen, own?.inputs, context)
      return { outputs, pending: lacksCertificate(inputs, outputs) ? {} : undefined }
    },

    async remove({ live: { raw } }, context) {
      if (raw.csr) await deleteRequest(await requestsIn(version, context), raw.csr, context)
    },

    diff: { normalize: (wanted, live, before) => normalizeRequest(wanted, live.inputs, before) },
    lifecycle: {
      garbageCollected: true,
      timeout: '2m',
      awaitReady: async ({ inputs, outputs }, _pending, context) =>
        requireCertificate(await requestsIn(version, context), inputs, outputs),
    },
    policy: { review: (inputs, live, context) => reviewRequest(version, inputs, live?.raw, '', context) },
  })
}
