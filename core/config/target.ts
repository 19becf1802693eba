import { z } from 'zod'
import { refused } from '../input/shape.ts'
import { targetDrift } from '../model/drift-schedule.ts'
import { filterValues } from '../util/json.ts'
import { parseHttpUrl } from './allow-list.ts'
import { headerValue } from './fields.ts'
import { providerSettings } from './providers.ts'

const address = z
  .string()
  .refine(
    (text) => parseHttpUrl(text.includes('://') ? text : `http://${text}`) !== undefined,
    'must be an http or https address without a password, such as https://cluster.example.com:4646',
  )

const cluster = z.string().min(1).optional().describe('A fixed name for the cluster, so that its address can change')

const connection = {
  address: address.describe("The API's URL"),
  cluster,
  httpAuth: z.string().optional().describe('user:password for a proxy in front of the server'),
  headers: z
    .array(z.strictObject({ name: z.string().regex(/^[\w-]+$/), value: headerValue }))
    .optional()
    .describe('Extra headers to send with each call'),
  tlsServerName: z.string().optional().describe("The name in the server's certificate, if that is not its host name"),
  caFile: z.string().optional().describe("The path of a private CA's certificate"),
  caPath: z.string().optional().describe('The path of a folder of CA certificates'),
  caPem: z.string().optional().describe("A private CA's certificate, as PEM text"),
  certFile: z.string().optional().describe("The path of the worker's client certificate"),
  certPem: z.string().optional().describe('The client certificate, as PEM text'),
  keyFile: z.string().optional().describe("The path of the client certificate's private key"),
  keyPem: z.string().optional().describe("The client certificate's private key, as PEM text"),
}

const nomadSettings = z.strictObject({
  ...connection,
  secretId: headerValue.optional().describe('The ACL token'),
  region: z.string().optional().describe("The region to use. By default, the server's own"),
  skipVerify: z.boolean().optional().describe("Turns off the check of the server's certificate"),
})

const consulSettings = z.strictObject({
  ...connection,
  token: headerValue.optional().describe('The ACL token'),
  scheme: z.enum(['http', 'https']).optional().describe('The scheme to use if `address` has none'),
  datacenter: z.string().optional().describe("The datacenter to use. By default, the agent's own"),
  namespace: z.string().optional().describe('The namespace for resources that name none (Consul Enterprise only)'),
  insecureHttps: z.boolean().optional().describe("Turns off the check of the server's certificate"),
})

const kubernetesSettings = z.strictObject({
  kubeconfig: z.string().min(1).describe('The path of a kubeconfig file, or its text'),
  context: z.string().min(1).optional().describe("The context to use. By default, the kubeconfig's current one"),
  cluster,
  approveSigners: z
    .array(z.string().regex(/^[^*/]+\/[^*]+$/, 'must be the whole name of a signer, such as example.com/clients'))
    .default([])
    .describe('The signers whose requests a stack may approve'),
})

const personalLogin = refused("is a person's login, which a worker does not use; give a service account's key as token")

const cplnSettings = z.strictObject({
  org: z
    .string()
    .regex(/^[a-z0-9][a-z0-9-]*$/, "must be the organization's name")
    .describe("The organization's name"),
  token: headerValue.min(1).describe("A service account's key"),
  endpoint: address.default('https://api.cpln.io').describe("The API's URL"),
  cluster,
  caFile: connection.caFile,
  caPem: connection.caPem,
  profile: personalLogin,
  refreshToken: personalLogin,
})

export const target = z.strictObject({
  nomad: nomadSettings.optional(),
  consul: consulSettings.optional(),
  kubernetes: kubernetesSettings.optional(),
  cpln: cplnSettings.optional(),
  providers: providerSettings,
  approval: z.enum(['never', 'destructive', 'always']).default('never').describe('Which plans wait for an approver'),
  watch: z.boolean().default(true).describe("Follows the target's events, to see drift at once"),
  drift: targetDrift.prefault({}),
})

export type TargetConfig = z.output<typeof target>
export type NomadSettings = z.output<typeof nomadSettings>
export type ConsulSettings = z.output<typeof consulSettings>
export type KubernetesSettings = z.output<typeof kubernetesSettings>
export type CplnSettings = z.output<typeof cplnSettings>

/** A target's settings for each built-in provider that it uses, by the name of the provider's package. */
export function providerBlocks(config: Partial<TargetConfig>): Record<string, { cluster?: string }> {
  const { approval, watch, drift, providers, ...blocks } = config
  return filterValues(blocks, (block) => block)
}

const nowhere = { address: 'https://not-bundled.invalid' }

/** Valid blocks that reach nothing, for where it only matters which blocks a target has. */
export const BLANK_BLOCKS: Record<string, object> = {
  nomad: nowhere,
  consul: nowhere,
  kubernetes: { kubeconfig: 'not-bundled' },
  cpln: { org: 'not-bundled', token: 'not-bundled', endpoint: nowhere.address },
}
