import { button, field, link, startBrowser } from '../support/browser.ts'
import { startIdentityProvider } from '../support/identity-provider.ts'
import { listen, startProxy } from '../support/listeners.ts'
import { consul, nomad } from '../support/servers.ts'
import { startStackhand, target } from '../support/stackhand.ts'
import { keysTemplate, shipped } from '../support/templates.ts'
import { startTlsProxy } from '../support/tls-proxy.ts'
import { SETTINGS } from './changing.ts'
import { FRAGILE } from './recovering.ts'

/** Text that would do something if it were taken for HTML, or for a shell's. */
export const MARKUP = `<img src=x onerror="alert(1)"> it's $(echo run) \`echo run\` & "more"`

export async function startScene() {
  const provider = await startIdentityProvider({
    developer: { groups: ['developers', 'shop'] },
    reviewer: { groups: ['reviewers'] },
    lead: { groups: [] },
    stranger: { groups: ['elsewhere'] },
    lookalike: { groups: ['developers'], email: '\u212Aim@example.test' },
    unverified: { groups: ['developers'], email_verified: false },
  })
  const proxies = { consul: await startProxy(consul.address), nomad: await startProxy(nomad.address) }
  const receiver = { status: 204, calls: [] }
  receiver.url = await listen(({ headers }, _body, response) => {
    receiver.calls.push(headers['webhook-id'])
    response.writeHead(receiver.status).end()
  })
  const everyKind = {
    team: { type: 'team' },
    text: { type: 'text' },
    size: { type: 'name', choices: ['small', 'large'] },
    public: { type: 'boolean', default: 'false' },
    password: { type: 'text', secret: true },
    zones: { type: 'list', of: 'name', default: [] },
  }
  const roles = { developers: ['requester'], reviewers: ['approver'] }
  const proxied = { consul: { address: proxies.consul.address }, nomad: { address: proxies.nomad.address } }
  const targets = { test: target({ ...proxied, watch: false }), guarded: target({ approval: 'always' }) }
  const templates = {
    preview: shipped('preview', { runtime: 'sandbox' }),
    note: keysTemplate(everyKind),
    settings: keysTemplate(SETTINGS),
    brief: keysTemplate({ text: { type: 'text', default: 'a' } }, { maxTtl: '2d' }),
    fragile: FRAGILE,
  }
  const [app, visit] = await Promise.all([
    startStackhand({
      targets,
      templates,
      policy: [{ name: 'no forbidden stacks', when: "stack.startsWith('forbidden')", deny: 'pick another name' }],
      people: { 'shop-lead': { roles: ['viewer'], email: 'lead@example.test' } },
      callbacks: { allow: [receiver.url], retry: [] },
      console: { oidc: { ...provider.settings, label: 'the provider', roles } },
    }),
    startBrowser(),
  ])
  const tlsUrl = await startTlsProxy(app.url)
  await provider.admit(app.url, tlsUrl)

  const open = (context, path, options = {}) => visit(context, app.url + path, options)
  /** Opens a page, and signs in through the provider from there. */
  async function openAs(context, account, path, options = {}) {
    const page = await open(context, path, options)
    await link(page, 'Sign in with the provider').click()
    await field(page, 'Account').fill(account)
    await button(page, 'Log in').click()
    await page.waitForURL(`${app.url}/**`)
    return page
  }
  /** Gives the API and the worker more targets or templates, or other settings. */
  async function reconfigure(more) {
    const changes = {
      ...more,
      targets: { ...targets, ...more.targets },
      templates: { ...templates, ...more.templates },
    }
    await app.restartWorker(changes)
    app.reloadServer(changes)
  }
  return { app, reconfigure, visit, tlsUrl, open, openAs, provider, proxies, receiver }
}
