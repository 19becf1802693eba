import { randomBytes } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:http'
import { text } from 'node:stream/consumers'
import { exportJWK, generateKeyPair } from 'jose'
import Provider from 'oidc-provider'
import { afterFile } from './stackhand.ts'

// The provider's own page would fetch a font from elsewhere.
const LOGIN_PAGE = `<!doctype html><title>Provider</title>
<form method="post"><input name="account" aria-label="Account"><button>Log in</button></form>`

/** A real OpenID provider that insists on PKCE. To a browser, `localhost` is another site than stackhand's 127.0.0.1. */
export async function startIdentityProvider(accounts) {
  const server = createServer()
  await once(server.listen(0, '127.0.0.1'), 'listening')
  afterFile(() => {
    server.closeAllConnections()
    server.close()
  })
  const issuer = `http://localhost:${server.address().port}`
  const paths = []
  const [clientId, clientSecret] = ['stackhand', randomBytes(16).toString('hex')]

  /** Registers the client, whose addresses are known only once it runs. */
  async function admit(...urls) {
    const { privateKey } = await generateKeyPair('RS256', { extractable: true })
    const redirect_uris = urls.map((url) => `${url}/auth/callback`)
    const provider = new Provider(issuer, {
      clients: [{ client_id: clientId, client_secret: clientSecret, redirect_uris }],
      jwks: { keys: [await exportJWK(privateKey)] },
      cookies: { keys: [randomBytes(16).toString('hex')] },
      pkce: { required: () => true },
      claims: { email: ['email', 'email_verified'], groups: ['groups'] },
      features: { devInteractions: { enabled: false } },
      ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
      findAccount: (_context, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: `${sub}@example.test`, email_verified: true, ...accounts[sub] }),
      }),
      renderError(context, error) {
        context.body = error
      },
    })
    const serve = provider.callback()
    server.on('request', async (request, response) => {
      paths.push(request.url)
      if (!request.url.startsWith('/interaction/')) return serve(request, response)
      if (request.method === 'GET') return response.setHeader('content-type', 'text/html').end(LOGIN_PAGE)
      const accountId = new URLSearchParams(await text(request)).get('account')
      if (!accounts[accountId]) return provider.interactionFinished(request, response, { error: 'access_denied' })
      const grant = new provider.Grant({ accountId, clientId })
      grant.addOIDCScope('openid email groups')
      const consent = { grantId: await grant.save() }
      return provider.interactionFinished(request, response, { login: { accountId }, consent })
    })
  }
  return { settings: { issuer, clientId, clientSecret, scopes: ['email', 'groups'] }, admit, paths }
}

/** Goes through a sign-in as a browser would, and gives stackhand's cookies and the address at which it ends. */
export async function signInWithoutBrowser(stackhand, account, next = '/') {
  const jars = {}
  const cookiesFor = (origin) => Object.values(jars[origin] ?? {}).join('; ')
  let url = new URL(`/auth/login?next=${next}`, stackhand)
  while (url.origin !== stackhand || url.pathname.startsWith('/auth/')) {
    const login = url.pathname.startsWith('/interaction/') && { method: 'POST', body: new URLSearchParams({ account }) }
    const { headers } = await fetch(url, { ...login, redirect: 'manual', headers: { cookie: cookiesFor(url.origin) } })
    for (const [pair] of headers.getSetCookie().map((line) => line.split(';')))
      jars[url.origin] = { ...jars[url.origin], [pair.split('=')[0]]: pair }
    if (!headers.has('location')) throw new Error(`the sign-in stopped at ${url.pathname}`)
    url = new URL(headers.get('location'), url)
  }
  return { cookie: cookiesFor(stackhand), path: url.pathname }
}
