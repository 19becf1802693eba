import { request } from 'undici'
import { listen } from '../../support/listeners.ts'

const own = (headers) =>
  Object.fromEntries(Object.entries(headers).filter(([name]) => /^(x-|authorization$|content-type$)/.test(name)))

/** Stands in front of servers. While `meddle` is set, it gets each call and a way to pass it on, and gives the answer. */
export function makeGateway() {
  const gateway = {
    meddle: undefined,
    /** Gives an address that leads to the server which `addressFor` picks for a path. An answer of `null` breaks the connection. */
    front: (addressFor, dispatcher?) =>
      listen(async ({ method, url, headers }, raw, response) => {
        async function pass(changed = {}) {
          const options = {
            dispatcher,
            method,
            headers: { ...own(headers), ...changed },
            body: raw.length ? raw : null,
          }
          const answer = await request(addressFor(url) + url, options)
          return { status: answer.statusCode, headers: own(answer.headers), body: await answer.body.text() }
        }
        const call = { method, url, headers, body: raw.toString() }
        const answer = await (gateway.meddle ? gateway.meddle(call, pass) : pass()).catch(() => null)
        if (answer) response.writeHead(answer.status ?? 200, answer.headers).end(answer.body)
        else response.destroy()
      }),
  }
  return gateway
}
