import { z } from 'zod'
import { filterValues } from '../../core/util/json.ts'
import { flag, textMap } from '../provider/fields.ts'
import { type Csr, GROUP, KIND, type Spec, type Version } from './api.ts'
import { inBase64, subjectOf } from './subject.ts'

const fixed = { replaces: true }

export const requestName = z
  .string()
  .regex(/^(?!\.\.?$)[^/%,\p{Cc}]{1,253}$/u, 'must be up to 253 characters, without "/", "%" or ","')
  .meta({ naming: true, ...fixed })

export const specFields = {
  request: z
    .string()
    .refine(subjectOf, 'must be one PEM block of the type CERTIFICATE REQUEST, as it is or in base64')
    .describe('PEM, as it is or in base64'),
  signerName: z.string().min(1),
  usages: z.array(z.string()).min(1).meta({ compare: 'set' }),
  expirationSeconds: z.int().min(600),
}

export function typeFields(
  version: Version,
  kind: string,
): Record<'apiVersion' | 'kind', z.ZodDefault<z.ZodType<string>>> {
  const only = (value: string): z.ZodDefault<z.ZodType<string>> => z.enum([value]).default(value)
  return { apiVersion: only(`${GROUP}/${version}`), kind: only(kind) }
}

export interface Request {
  apiVersion: string
  kind: string
  metadata: {
    name?: string
    generateName?: string
    labels: Record<string, string>
    annotations: Record<string, string>
  }
  spec: Spec
  approve: boolean
}

export function requestSchema(version: Version): z.ZodType<Request> {
  const { request, signerName, usages, expirationSeconds } = specFields
  const own =
    version === 'v1'
      ? {
          signerName: signerName.meta(fixed),
          usages: usages.meta(fixed),
          expirationSeconds: expirationSeconds.optional().meta(fixed),
        }
      : { signerName: signerName.optional().meta(fixed), usages: usages.optional().meta(fixed) }
  return z.strictObject({
    ...typeFields(version, KIND),
    metadata: z
      .strictObject({
        name: requestName.optional().describe('Made up when it is left out'),
        generateName: requestName.optional().describe('What a made-up name starts with'),
        labels: textMap,
        annotations: textMap,
      })
      .prefault({}),
    spec: z.strictObject({ request: request.meta(fixed), ...own }),
    approve: flag
      .meta({ afterwards: true })
      .describe('Approve it, and wait for the certificate. The target must allow that for the signer'),
  }) as z.ZodType<Request>
}

const [text, names] = [z.string(), z.array(z.string())]

export const results = z.object({
  uid: text,
  spec: z
    .object({ username: text, uid: text, groups: names, extra: z.record(text, names) })
    .describe('Besides the inputs'),
  status: z.object({
    certificate: text.describe('PEM in base64; empty until it is issued'),
    conditions: z.array(
      z.object({
        type: text,
        status: text,
        reason: text,
        message: text,
        lastUpdateTime: text,
        lastTransitionTime: text,
      }),
    ),
  }),
  certificatePem: text.describe('The same, decoded'),
})

export type Results = z.output<typeof results>

export function resultsOf({ metadata, spec: { request: _, ...spec }, status }: Csr): Results {
  const blank = { status: 'True', reason: '', message: '', lastUpdateTime: '', lastTransitionTime: '' }
  const certificate = status?.certificate ?? ''
  return {
    uid: metadata.uid,
    spec: { username: '', uid: '', groups: [], extra: {}, ...spec },
    status: { certificate, conditions: (status?.conditions ?? []).map((one) => ({ ...blank, ...one })) },
    certificatePem: Buffer.from(certificate, 'base64').toString(),
  }
}

/** The object of a name, unless it is another than the one that the state knows. */
export function ifSame(csr: Csr | undefined, known: Partial<Results> | undefined, unfinished = false): Csr | undefined {
  return unfinished || [undefined, csr?.metadata.uid].includes(known?.uid) ? csr : undefined
}

/** A live spec as it compares with `wanted`: spelled its way, and without what the server chose in its silence. */
export function normalizeSpec(wanted: Partial<Spec>, live: Spec): Partial<Spec> {
  const sameRequest = wanted.request === undefined || inBase64(wanted.request) === inBase64(live.request)
  return {
    request: sameRequest ? wanted.request : live.request,
    signerName: wanted.signerName && live.signerName,
    usages: wanted.usages && live.usages,
    expirationSeconds: live.expirationSeconds,
  }
}

/** The labels or annotations that the stack has a say in. Controllers and people may add others. */
export function only(all: Record<string, string> = {}, ...declared: object[]): Record<string, string> {
  return filterValues(all, (_, key) => declared.some((map) => Object.hasOwn(map, key)))
}
