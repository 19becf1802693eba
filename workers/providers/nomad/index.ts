import type { NomadSettings } from '../../../core/config/target.ts'
import { nomadReplies } from '../../../stacks/nomad/replies.ts'
import { endpointOf } from '../endpoint.ts'
import { checkToken, hashicorpDialect } from '../hashicorp.ts'
import type { ProviderHost } from '../host.ts'
import { followProgress, NOMAD_FEEDS } from './feeds.ts'

export const nomadHost: ProviderHost<NomadSettings> = {
  dialect: {
    ...hashicorpDialect('x-nomad-index'),
    product: 'Nomad',
    replies: nomadReplies,
    nextPage: ({ headers: { 'x-nomad-nexttoken': token } }) => (token ? { next_token: token } : undefined),
  },
  endpoint(settings, folder) {
    return { ...endpointOf(settings, folder, 'x-nomad-token', settings.secretId), query: { region: settings.region } }
  },
  feeds: NOMAD_FEEDS,
  followProgress,
  doctor: { token: 'secretId', address: 'address, and caFile if it uses TLS', check: checkToken },
}
