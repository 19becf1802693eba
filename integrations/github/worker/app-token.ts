import { createAppAuth } from '@octokit/auth-app'
import { request } from '@octokit/request'
import type { GitHubSettings } from '../../../core/config/git-hooks.ts'
import { messageOf } from '../../../core/util/errors.ts'
import { ServiceError } from '../../../core/util/service-error.ts'
import { refusal, type Service } from '../../git/client.ts'

type App = NonNullable<GitHubSettings['app']>

/** Signs in as the App's installation on a repository. The library keeps the token until it expires. */
export function appToken(app: App, { apiUrl, root, timeoutMs }: Omit<Service, 'token'>): Service['token'] {
  const timed: typeof fetch = (url, init) => fetch(url, { ...init, signal: AbortSignal.timeout(timeoutMs) })
  const send = request.defaults({
    baseUrl: apiUrl.replace(/\/+$/, ''),
    headers: { 'user-agent': 'stackhand' },
    request: { fetch: timed },
  })
  let installation: { id: number; auth: ReturnType<typeof createAppAuth> } | undefined
  return async (anew) => {
    try {
      // After a refusal, the App may have been installed anew.
      if (!installation || anew) {
        const auth = createAppAuth({ appId: app.id, privateKey: app.privateKey, request: send })
        const headers = { authorization: `Bearer ${(await auth({ type: 'app' })).token}` }
        installation = { auth, id: (await send(`GET ${root}/installation`, { headers })).data.id }
      }
      return (await installation.auth({ type: 'installation', installationId: installation.id })).token
    } catch (error) {
      installation = undefined
      const { response } = error as { response?: { status: number; headers: Record<string, string> } }
      if (!response) throw new ServiceError(`GitHub cannot be reached: ${messageOf(error)}`)
      const { status, headers } = response
      const message = `GitHub answers ${status} to the App's sign-in to ${root}: ${messageOf(error)}`
      // Without its status, which a caller would take for the answer to its own call.
      const { retryAfterMs, downForMs } = refusal(message, { status, headers: new Headers(headers) })
      throw new ServiceError(message, { retryAfterMs, downForMs })
    }
  }
}
